#include "cli/catalog.hpp"

#include <algorithm>
#include <cctype>

namespace outferry::cli {

std::vector<Command> all_commands() {
  std::vector<Command> commands{init_command(), run_command(),    check_command(), status_command(),
                                tail_command(), replay_command(), prune_command()};
  for (const auto& group : {dead_commands(), pipeline_commands()}) {
    commands.insert(commands.end(), group.begin(), group.end());
  }
  commands.push_back(inbox_prune_command());
  return commands;
}

std::string group_help(std::string_view group) {
  if (group == "inbox") return "Prune a consumer's inbox";
  return group == "dead" ? "List, show, retry or discard dead events"
                         : "List, pause, resume or remove pipelines";
}

std::string flag_name(const Setting& flag) {
  std::string name = "--" + std::string(flag.name);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string variable_name(const Setting& flag) {
  std::string name = "OUTFERRY_" + std::string(flag.name);
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

}  // namespace outferry::cli

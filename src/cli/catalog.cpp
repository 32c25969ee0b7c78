#include "cli/catalog.hpp"

#include <algorithm>
#include <cctype>

#include "cli/adapters.hpp"

namespace outferry::cli {
namespace {

template <typename Kind>
std::string list_url_forms(const std::vector<Kind>& kinds) {
  std::string text;
  for (const Kind& kind : kinds) {
    text += &kind == &kinds.front() ? ": " : &kind == &kinds.back() ? " or " : ", ";
    text += kind.url_forms;
  }
  return text;
}

void add_url_forms(std::vector<Command>& commands) {
  const auto databases = list_url_forms(database_kinds());
  const auto sinks = list_url_forms(sink_kinds());
  for (Command& command : commands) {
    for (Setting& flag : command.flags) {
      if (flag.help == db_flag.help) flag.help += databases;
      if (flag.help == to_flag.help) flag.help += sinks;
    }
  }
}

}  // namespace

std::vector<Command> all_commands() {
  std::vector<Command> commands{init_command(),   run_command(),   check_command(),
                                status_command(), tail_command(),  replay_command(),
                                prune_command(),  erase_command(), actions_command()};
  for (const auto& group : {dead_commands(), scheduled_commands(), pipeline_commands()}) {
    commands.insert(commands.end(), group.begin(), group.end());
  }
  commands.push_back(inbox_prune_command());
  commands.push_back(demo_command());
  add_url_forms(commands);
  return commands;
}

std::string group_help(std::string_view group) {
  if (group == "inbox") return "Prune a consumer's inbox";
  if (group == "scheduled") return "List or cancel events that wait for their time";
  return group == "dead" ? "Summarize, list, show, retry or discard dead events"
                         : "List, pause, resume or remove pipelines, or skip a backlog";
}

std::string flag_name(const Setting& flag) {
  std::string name = "--" + std::string(flag.name);
  std::ranges::replace(name, '_', '-');
  return name;
}

bool has_variable(const Setting& flag) {
  using enum Setting::Kind;
  return flag.kind == single || flag.kind == patterns || flag.kind == pairs;
}

std::string variable_name(const Setting& flag) {
  std::string name = "OUTFERRY_" + std::string(flag.name);
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

}  // namespace outferry::cli

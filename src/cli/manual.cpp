#include "cli/manual.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/adapters.hpp"
#include "cli/catalog.hpp"
#include "cli/sink_help.hpp"

namespace outferry::cli {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    switch (c) {
      case '-':
        escaped += "\\-";
        break;
      case '\\':
        escaped += "\\e";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

std::string describe(const Setting& flag) {
  std::string text = fmt::format(".TP\n\\fB{}\\fR", roff(flag_name(flag)));
  if (!flag.value.empty()) text += fmt::format(" \\fI{}\\fR", roff(flag.value));
  text += fmt::format("\n{}\n", roff(flag.help));
  if (has_variable(flag)) text += fmt::format("[\\fB{}\\fR]\n", variable_name(flag));
  return text;
}

std::string full_name(const Command& command) {
  return fmt::format("outferry {}{}{}", command.group, command.group.empty() ? "" : " ", command.name);
}

bool has_same_flags(const Command& one, const Command& other) {
  return std::ranges::equal(one.flags, other.flags, {}, describe, describe);
}

std::string section_of_sink_options() {
  std::string text = fmt::format(".SH SINK OPTIONS\n{}\n", roff(sink_options_intro));
  for (const SinkKind& kind : sink_kinds()) {
    text += fmt::format(".SS {} ({})\n", roff(kind.title), roff(kind.url_forms));
    if (!kind.note.empty()) text += fmt::format("{}\n", roff(kind.note));
    for (const Setting& option : kind.settings) {
      text += fmt::format(".TP\n\\fB{}\\fR=\\fI{}\\fR\n{}\n", roff(option.name), roff(option.value),
                          roff(option.help));
    }
  }
  return text;
}

}  // namespace

std::string manual_of_commands() {
  std::string text;
  const auto commands = all_commands();
  for (const Command& command : commands) {
    text += fmt::format(".SS {}", roff(full_name(command)));
    if (!command.arguments.empty()) text += fmt::format(" [{}]", roff(command.arguments));
    text += fmt::format("\n{}.\n", roff(command.help));
    const Command& first =
        *std::ranges::find_if(commands, [&](const Command& other) { return has_same_flags(command, other); });
    if (&first != &command && command.flags.size() > 3) {
      text += fmt::format("It takes the flags of \\fB{}\\fR.\n", roff(full_name(first)));
      continue;
    }
    for (const Setting& flag : command.flags) text += describe(flag);
  }
  text += section_of_sink_options();
  text.pop_back();
  return text;
}

}  // namespace outferry::cli

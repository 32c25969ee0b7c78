#include "cli/sink_help.hpp"

#include <fmt/format.h>

#include "cli/adapters.hpp"

namespace outferry::cli {

std::string help_of_sink_options() {
  std::string text = fmt::format("{}\n", sink_options_intro);
  for (const SinkKind& kind : sink_kinds()) {
    text += fmt::format("\n{} ({}):\n", kind.title, kind.url_forms);
    for (const Setting& option : kind.settings) {
      text += fmt::format("  {:<27} {}\n", fmt::format("{}={}", option.name, option.value), option.help);
    }
    if (!kind.note.empty()) text += fmt::format("  {}\n", kind.note);
  }
  return text;
}

}  // namespace outferry::cli

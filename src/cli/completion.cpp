#include "cli/completion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/catalog.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using Offers = std::map<std::string, std::string>;  // words, with their descriptions

const Setting* find_flag(const Command& command, std::string_view word) {
  const auto found = std::ranges::find(command.flags, word, flag_name);
  return found == command.flags.end() ? nullptr : &*found;
}

// In the name of a value, such as FOLDER|table|none, the words in lower case stand for themselves.
Offers offer_values(const Setting& flag, std::string_view prefix) {
  Offers offers;
  for (const auto choice : split(flag.value, '|')) {
    if (choice == lowercase(choice)) offers.emplace(fmt::format("{}{}", prefix, choice), "");
  }
  return offers;
}

Offers offer_within(const Command& command, std::string_view previous, std::string_view typed) {
  if (const Setting* flag = find_flag(command, previous); flag != nullptr && !flag->value.empty()) {
    return offer_values(*flag, "");
  }
  if (const auto equals = typed.find('='); equals != std::string_view::npos) {
    const Setting* flag = find_flag(command, typed.substr(0, equals));
    return flag == nullptr ? Offers() : offer_values(*flag, typed.substr(0, equals + 1));
  }
  Offers offers{{"--help", "Print the help"}};
  for (const Setting& flag : command.flags) offers.emplace(flag_name(flag), flag.help);
  return offers;
}

Offers offer(std::span<const std::string_view> before, std::string_view typed) {
  Offers offers;
  for (const Command& command : all_commands()) {
    const auto path =
        command.group.empty() ? std::vector{command.name} : std::vector{command.group, command.name};
    const auto [next, unmatched] = std::ranges::mismatch(path, before);
    if (next == path.end()) return offer_within(command, before.back(), typed);
    if (unmatched != before.end()) continue;
    offers.emplace(*next, next + 1 == path.end() ? std::string(command.help) : group_help(command.group));
  }
  if (typed.starts_with('-')) {
    offers.emplace("--help", "Print the help");
    if (before.empty()) offers.emplace("--version", "Print the version");
  }
  return offers;
}

}  // namespace

std::string complete(std::span<const std::string_view> words) {
  std::string lines;
  if (words.empty()) return lines;
  for (const auto& [word, description] : offer(words.first(words.size() - 1), words.back())) {
    if (word.starts_with(words.back()))
      lines += fmt::format("{}{}{}\n", word, description.empty() ? "" : "\t", description);
  }
  return lines;
}

}  // namespace outferry::cli

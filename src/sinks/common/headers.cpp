#include "sinks/common/headers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

constexpr std::size_t max_name_bytes = 255;

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

bool breaks_line(std::string_view value) {
  return std::ranges::any_of(value, [](char c) { return is_control(c) && c != '\t'; });
}

bool is_token_byte(unsigned char byte) {
  return std::isalnum(byte) != 0 ||
         std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(byte)) != std::string_view::npos;
}

bool is_token(std::string_view name) { return std::ranges::all_of(name, is_token_byte); }

bool is_reserved(std::string_view name, std::span<const std::string_view> reserved) {
  const auto lower = lowercase(name);
  return std::ranges::any_of(reserved, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? lower.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : lower == pattern;
  });
}

const char* problem_with(const Header& header, const HeaderRules& rules) {
  if (header.name.empty() || header.name.size() > max_name_bytes) return "needs a name of 1 to 255 bytes";
  if (has_control_character(header.name)) return "has a control character in its name";
  if (is_reserved(header.name, rules.reserved)) return "has a name that this sink reserves; rename it";
  if (!rules.text_lines) return nullptr;
  if (!is_token(header.name)) return "needs a name of ASCII letters, digits, dots, hyphens and underscores";
  return breaks_line(header.value) ? "has a line break or another control character in its value" : nullptr;
}

}  // namespace

std::string acceptable_header_name(std::string_view name, const HeaderRules& rules) {
  auto legal = percent_encode(
      name, rules.text_lines ? is_token_byte
                             : +[](unsigned char byte) { return !is_control(static_cast<char>(byte)); });
  // The prefix itself can make a reserved name, as x-delay is.
  for (int prefixes = 0; prefixes < 2 && is_reserved(legal, rules.reserved); ++prefixes)
    legal.insert(0, "x-");
  return legal;
}

bool has_control_character(std::string_view text) { return std::ranges::any_of(text, is_control); }

std::optional<std::string> find_header_defect(const Message& message, const HeaderRules& rules) {
  for (const auto& header : message.headers) {
    if (const auto* problem = problem_with(header, rules)) {
      return fmt::format("header \"{}\" {}", printable(header.name, 60), problem);
    }
  }
  if (!rules.text_lines) return std::nullopt;
  const Header own[] = {{"id", message.id},
                        {"key", message.key.value_or("")},
                        {"type", message.type},
                        {"content type", message.content_type}};
  for (const auto& [field, value] : own) {
    if (breaks_line(value)) {
      return fmt::format("the {} has a control character, which this sink's headers cannot carry", field);
    }
  }
  return std::nullopt;
}

}  // namespace outferry

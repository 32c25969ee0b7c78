#include "sources/table/row_id.hpp"

#include <fmt/core.h>

#include <optional>

#include "core/lane.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

bool consists_of(std::string_view text, std::string_view allowed) {
  return text.find_first_not_of(allowed) == std::string_view::npos;
}

// Digits and hex are checked here, because they are later put into SQL as they are.
std::optional<KeyPart> parse_part(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto value = text.substr(1);
  const auto digits = value.substr(value.starts_with('-') ? 1 : 0);
  if (text[0] == 'i' && !digits.empty() && consists_of(digits, "0123456789")) {
    return KeyPart{KeyPart::Type::integer, std::string(value)};
  }
  if (text[0] == 'p') return KeyPart{KeyPart::Type::text, std::string(value)};
  const auto bytes = from_hex(value);
  if (!bytes) return std::nullopt;
  if (text[0] == 't') return KeyPart{KeyPart::Type::text, *bytes};
  if (text[0] == 'b') return KeyPart{KeyPart::Type::binary, std::string(value)};
  return std::nullopt;
}

}  // namespace

std::string tag_of(std::span<const Column> key) {
  std::string names;
  for (const Column& column : key) (names += column.name) += '\0';
  return fmt::format("{:06x}", lane_of(names) % (1 << 24));
}

Key parse_key(std::string_view row_id, std::string_view tag) {
  const auto parts = split(row_id, '/');
  if (parts.size() < 3 || parts[0] != tag) return {};
  Key key;
  for (const auto text : std::span(parts).subspan(1, parts.size() - 2)) {
    auto part = parse_part(text);
    if (!part) return {};
    key.push_back(std::move(*part));
  }
  return key;
}

}  // namespace outferry::table

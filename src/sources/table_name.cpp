#include "sources/table_name.hpp"

#include <utility>

#include "support/text.hpp"

namespace outferry {
namespace {

constexpr std::size_t max_name_bytes = 256;

// Removes one part of a name from the front of the text.
std::optional<std::string> take_part(std::string_view& text) {
  if (!text.starts_with('"') && !text.starts_with('`')) {
    const auto part = text.substr(0, text.find('.'));
    text.remove_prefix(part.size());
    return std::string(part);
  }
  const char quote = text.front();
  std::string part;
  while (text.starts_with(quote)) {
    const auto close = text.find(quote, 1);
    if (close == std::string_view::npos) return std::nullopt;
    part += text.substr(1, close - 1);
    text.remove_prefix(close + 1);
    if (text.starts_with(quote)) part += quote;
  }
  return part;
}

std::string write_part(std::string_view part) {
  return part.find_first_of(".\"`") == std::string_view::npos ? std::string(part) : enclosed(part, '"');
}

}  // namespace

bool is_valid_name(std::string_view text) { return text.size() <= max_name_bytes && is_storable_text(text); }

std::optional<TableName> TableName::parse(std::string_view text) {
  if (!is_valid_name(text)) return std::nullopt;
  std::optional<std::string> schema = "";
  auto name = take_part(text);
  if (name && !name->empty() && text.starts_with('.')) {
    text.remove_prefix(1);
    schema = std::exchange(name, take_part(text));
  }
  if (!schema || !name || name->empty() || !text.empty()) return std::nullopt;
  return TableName{*schema, *name};
}

std::string TableName::text() const {
  return schema.empty() ? write_part(name) : write_part(schema) + "." + write_part(name);
}

}  // namespace outferry

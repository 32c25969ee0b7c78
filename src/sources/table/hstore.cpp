#include "sources/table/hstore.hpp"

#include <optional>
#include <utility>

#include "support/json_object.hpp"

namespace outferry::table {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_it = text.starts_with(prefix);
  if (has_it) text.remove_prefix(prefix.size());
  return has_it;
}

std::optional<std::string> take_quoted(std::string_view& text) {
  if (!take_prefix(text, "\"")) return std::nullopt;
  std::string value;
  while (!take_prefix(text, "\"")) {
    take_prefix(text, "\\");
    if (text.empty()) return std::nullopt;
    value += text.front();
    text.remove_prefix(1);
  }
  return value;
}

}  // namespace

std::string hstore_as_json(std::string_view text) {
  JsonObject object;
  for (auto rest = text; !rest.empty(); take_prefix(rest, ", ")) {
    const auto name = take_quoted(rest);
    if (!name || !take_prefix(rest, "=>")) return std::string(text);
    if (take_prefix(rest, "NULL")) continue;
    const auto value = take_quoted(rest);
    if (!value) return std::string(text);
    object.add_text(*name, *value);
  }
  return std::move(object).finish();
}

}  // namespace outferry::table

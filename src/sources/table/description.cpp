#include "sources/table/description.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace outferry::table {

const Column* Description::find_alike(std::string_view wanted) const {
  const auto is_alike = [plain = squeezed(wanted)](const Column& column) {
    return squeezed(column.name) == plain;
  };
  return std::ranges::count_if(columns, is_alike) == 1 ? &*std::ranges::find_if(columns, is_alike) : nullptr;
}

std::string Description::column_list() const {
  std::string list;
  for (const Column& column : columns)
    list.append(list.empty() ? "" : ", ").append(column.name + " " + column.type);
  return list;
}

std::string squeezed(std::string_view name) {
  auto text = lowercase(name);
  std::erase(text, '_');
  return text;
}

// A constant may be followed by a cast, as in 'NEW'::text.
std::optional<std::string> default_from(std::optional<std::string_view> sql) {
  if (!sql || lowercase(sql->substr(0, sql->find("::"))) == "null") return std::nullopt;
  if (!sql->starts_with('\'')) return std::string(*sql);
  std::string constant;
  for (std::size_t at = 1; at < sql->size(); ++at) {
    if ((*sql)[at] == '\'' && sql->substr(++at, 1) != "'") break;
    constant += (*sql)[at];
  }
  return constant;
}

const std::string* match_name(std::string_view name, const std::vector<std::string>& candidates) {
  if (const auto exact = std::ranges::find(candidates, name); exact != candidates.end()) return &*exact;
  const auto is_alike = [lower = lowercase(name)](const std::string& other) {
    return lowercase(other) == lower;
  };
  return std::ranges::count_if(candidates, is_alike) == 1 ? &*std::ranges::find_if(candidates, is_alike)
                                                          : nullptr;
}

}  // namespace outferry::table

#include "sources/table/conditions.hpp"

#include <fmt/core.h>

namespace outferry::table {

std::string Conditions::is_any_of(std::string_view column, const std::vector<std::string>& values) const {
  if (values.size() == 1) return fmt::format("{} = {}", column, engine_.literal(values.front()));
  std::string list;
  for (const auto& value : values) list.append(list.empty() ? "" : ", ").append(engine_.literal(value));
  return fmt::format("{} IN ({})", column, list);
}

std::string Conditions::is_selected() const {
  std::string all = "1 = 1";
  for (const auto& [column, values, excludes] : layout_.filters) {
    const auto matches = is_any_of(reference(column), values);
    all += excludes ? fmt::format(" AND ({} IS NULL OR NOT ({}))", reference(column), matches)
                    : " AND " + matches;
  }
  return all;
}

std::string Conditions::is_kept() const {
  const Column* abandoned = layout_.find(Role::abandoned_at);
  return abandoned == nullptr ? is_selected()
                              : fmt::format("{} AND {} IS NULL", is_selected(), reference(*abandoned));
}

std::string Conditions::marks_as_unpublished(std::string_view column) const {
  const Column* flag = layout_.find(Role::published);
  if (flag == nullptr) return fmt::format("{} IS NULL", column);
  if (!layout_.unpublished_values.empty()) return is_any_of(column, layout_.unpublished_values);
  const auto is_off = fmt::format("{} = {}", column, flag->kind == Kind::boolean ? "false" : "0");
  return flag->is_nullable ? fmt::format("({} OR {} IS NULL)", is_off, column) : is_off;
}

std::string Conditions::is_unpublished() const {
  const Column* marker = layout_.marker();
  if (marker == nullptr) return is_kept();
  return fmt::format("{} AND {}", marks_as_unpublished(reference(*marker)), is_kept());
}

std::string Conditions::is_published() const {
  const Column* marker = layout_.marker();
  if (marker == nullptr || layout_.deletes) return "1 = 0";
  const bool is_flag = layout_.find(Role::published) != nullptr;
  return fmt::format("({} {} AND {})", reference(*marker), is_flag ? "= " + published_value() : "IS NOT NULL",
                     is_kept());
}

std::string Conditions::is_due() const {
  if (!layout_.has_due_time()) return "1 = 1";
  const Column* column = layout_.find(Role::due_at);
  if (column == nullptr) {
    return fmt::format("COALESCE({} <= {}, true)", *time(Role::due_at),
                       engine_.now_for({.kind = Kind::time}, {}));
  }
  const auto has_passed = engine_.has_passed(*column, layout_.times);
  return column->is_nullable ? fmt::format("({} IS NULL OR {})", reference(*column), has_passed) : has_passed;
}

std::string Conditions::published_value() const {
  if (layout_.published_value) return engine_.literal(*layout_.published_value);
  return layout_.marker()->kind == Kind::boolean ? "true" : "1";
}

std::optional<std::string> Conditions::time(Role role) const {
  if (const Column* column = layout_.find(role)) return engine_.time_of(*column, layout_.times);
  const auto header = layout_.from_headers.find(role);
  if (header == layout_.from_headers.end()) return std::nullopt;
  return engine_.time_of_header(layout_.columns.at(Role::headers), header->second);
}

}  // namespace outferry::table

#pragma once

#include <optional>
#include <string>

#include "sources/table/engine.hpp"

namespace outferry::table {

// A layout's meaning in SQL, for the table with the alias `t`. Values are written as literals, since a
// partial index is not used for a parameter. The engine and the layout must outlive this object.
class Conditions {
 public:
  Conditions(const Engine& engine, const Layout& layout) : engine_(engine), layout_(layout) {}

  // The row passes the layout's filters.
  std::string is_selected() const;
  // The row is selected, and not abandoned.
  std::string is_kept() const;
  // The layout's marker, which `column` names, says that the row is unpublished.
  std::string marks_as_unpublished(std::string_view column) const;
  // The row is selected, unpublished and not abandoned.
  std::string is_unpublished() const;
  // The row is selected, and marked as published. This is not the opposite of is_unpublished(): a row with a
  // third status was never sent.
  std::string is_published() const;
  // The row has no due time, or that has come.
  std::string is_due() const;

  // The value of the flag or status column in a published row.
  std::string published_value() const;
  // The time that has the role, as Engine::time_of() gives it. Empty if the layout has no such time.
  std::optional<std::string> time(Role role) const;

 private:
  std::string is_any_of(std::string_view column, const std::vector<std::string>& values) const;

  const Engine& engine_;
  const Layout& layout_;
};

}  // namespace outferry::table

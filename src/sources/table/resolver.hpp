#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sources/table/layout.hpp"

namespace outferry::table {

// Finds the column for each role: the one that the mapping names, or else the one of the usual name. The
// constructor and finish() throw ConfigError for a column that is missing or unfit.
class Resolver {
 public:
  // Whether the mapping comes from someone who knows what the table's other columns mean.
  enum class Trust : std::uint8_t { user, known_layout };

  // The table and the mapping must outlive the resolver.
  Resolver(const Description& table, const Mapping& mapping, Reading reading, Trust trust = Trust::user);

  // The roles that the reading needs and that have no column.
  std::vector<Role> missing_roles() const;
  // Call this only if no role is missing.
  Layout finish() &&;

  // What has been found so far.
  const Layout& layout() const { return layout_; }
  // Whether the role has no column, and the mapping does not say that it has none.
  bool is_open(Role role) const;
  // The first of these columns that could have the role. `names` is a list as in RoleNames.
  const Column* find_fit(Role role, std::string_view names) const;
  // A column with no role that may say which rows are published. Null if none seems to.
  const Column* find_likely_mark() const;

 private:
  std::string_view unmet_need(Role role, const Column& column) const;
  const Column& mapped(std::string_view name, std::string_view setting) const;
  void require_fit(Role role, const Column& column, std::string_view setting) const;
  void take_usual(const RoleNames& names);
  void take_order();
  void take_headers();
  void take_filter(const RowFilter& filter);
  void take_row_key();
  void require_usable_marks() const;
  void require_own_columns_for_writes() const;
  void warn_of_unmapped_columns();
  bool is_debezium() const;

  const Description& table_;
  const Mapping& mapping_;
  Reading reading_;
  Trust trust_;
  std::vector<std::string> names_;
  Layout layout_;
};

// The flags that make the column the mark, for a message.
std::string flags_for_mark(const Column& column);

}  // namespace outferry::table

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sources/table/envelope.hpp"
#include "sources/table/mapping.hpp"

// What the columns of a user's own outbox table mean. No I/O, and no vendor's SQL.
namespace outferry::table {

// A RowFilter with its column found, and each value spelled as a row's value is.
struct ColumnFilter {
  Column column;
  std::vector<std::string> values;
  bool excludes = false;

  bool operator==(const ColumnFilter&) const = default;
};

// A mapping resolved against a table. The members without a comment are the mapping's.
struct Layout {
  std::string known_as;            // the title of the known layout that was used, if any
  std::map<Role, Column> columns;  // always has an id and a payload
  std::map<Role, std::string> from_headers;
  std::vector<std::pair<std::string, Column>> header_columns;
  std::string topic_prefix;     // before the topic column's value; with no such column, the default topic
  std::vector<Column> row_key;  // names one row; only for marking
  std::optional<std::string> default_content_type;
  std::vector<std::string> unpublished_values;
  std::optional<std::string> published_value;
  std::vector<std::pair<Column, std::string>> also_set;
  std::vector<ColumnFilter> filters;
  TimeFormat times;
  bool empty_key_is_none = false;
  bool deletes = false;
  Envelope envelope;                  // empty unless the known layout has one
  std::optional<Column> shared_by;    // see known_layouts.hpp; empty if the user filters by that column
  std::vector<std::string> warnings;  // about columns that may have been misunderstood

  const Column* find(Role role) const;
  // The column that tells unpublished rows, if any does.
  const Column* marker() const;
  bool has_due_time() const { return columns.contains(Role::due_at) || from_headers.contains(Role::due_at); }
  bool uses(std::string_view column) const;
  // The content type for rows that have none of their own.
  std::string_view content_type() const;
  // For a person: which column or header has each role.
  std::string describe() const;

  bool operator==(const Layout&) const = default;
};

// Fills each role that the mapping leaves open: from the table's known layout, if it has one, and otherwise
// with the column of the usual name. A known layout is left unused if the mapping names columns and is
// complete without it. Throws ConfigError for a column that is missing or unfit, and for a needed role that
// stays open.
Layout resolve(const Description& table, const Mapping& mapping, Reading reading);

}  // namespace outferry::table

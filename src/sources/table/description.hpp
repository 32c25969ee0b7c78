#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/table_name.hpp"

// A user's table as its database describes it.
namespace outferry::table {

// What a column holds, whatever its database calls the type.
enum class Kind : std::uint8_t {
  integer,
  boolean,
  uuid,
  text,
  json,
  binary,
  time,
  local_time,    // has no zone
  scalar,        // a single value that the database prints as text, such as an enum, a decimal or XML
  hstore,        // PostgreSQL's map of texts
  large_object,  // the number of one of PostgreSQL's large objects
  other,         // no role takes it
};

inline bool is_time(Kind kind) { return kind == Kind::time || kind == Kind::local_time; }

struct Column {
  std::string name;
  std::string type;  // in the database's words
  Kind kind = Kind::other;
  bool is_sequence = false;  // the database numbers it as rows are inserted
  bool is_nullable = false;
  bool is_padded = false;                    // with blanks, to a fixed length
  std::optional<std::string> default_value;  // a constant without its quotes, or else the expression
  std::int64_t type_id = 0;                  // where the database numbers its types

  bool operator==(const Column&) const = default;
};

struct Description {
  TableName name;
  std::string_view database;  // "postgres", "mysql" or "sqlite", as known_layouts.json names them
  std::vector<Column> columns;
  std::vector<std::string> unique_key;  // the primary key, or else a unique one with no nulls, or empty
  bool has_times_as_text = false;

  // Finds a column whatever its letter case and underscores. Null unless exactly one has that name.
  const Column* find_alike(std::string_view wanted) const;
  // As in "id bigint, payload jsonb".
  std::string column_list() const;
};

// A column's name in lower case and without underscores.
std::string squeezed(std::string_view name);

// Column::default_value, from the SQL in which a catalog gives a default.
std::optional<std::string> default_from(std::optional<std::string_view> sql);

// The candidate of that name, or else the only one that differs from it in letter case alone.
const std::string* match_name(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace outferry::table

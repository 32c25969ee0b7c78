#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sources/table_name.hpp"
#include "support/setting.hpp"

// What the columns of a user's own outbox table mean. No I/O, and no vendor's SQL.
namespace outferry::table {

// What a column holds, whatever its database calls the type. A `local_time` has no zone.
enum class Kind : std::uint8_t { integer, boolean, uuid, text, json, binary, time, local_time, other };

inline bool is_time(Kind kind) { return kind == Kind::time || kind == Kind::local_time; }

struct Column {
  std::string name;
  std::string type;  // in the database's words
  Kind kind = Kind::other;
  bool is_sequence = false;  // the database numbers it as rows are inserted
  bool is_nullable = false;

  bool operator==(const Column&) const = default;
};

// A table as its database describes it.
struct Description {
  TableName name;
  std::vector<Column> columns;
  std::vector<std::string> unique_key;  // the primary key, or else a unique one with no nulls, or empty
  bool has_times_as_text = false;
};

enum class Role : std::uint8_t {
  id,
  topic,
  key,
  type,
  payload,
  headers,
  content_type,
  created_at,
  order,
  published_at,
  published,  // a flag or a status; where there is one, it alone says which rows are published
  attempts,
  last_error,
};

// What the user said about the table.
struct Mapping {
  TableName table;
  std::map<Role, std::string> columns;                // an empty name means that there is no such column
  std::map<std::string, std::string> header_columns;  // by header name
  std::optional<std::string> default_topic;           // for a table with no topic column
  std::optional<std::string> unpublished_value;       // for a status column
  std::optional<std::string> published_value;
  bool deletes = false;

  static SettingList declared_settings();
  // Takes the mapping from the options. Empty unless `table` is set. Throws ConfigError for a bad setting.
  static std::optional<Mapping> take(Options& options);
  // What take() needs to make this mapping again.
  std::map<std::string, std::string> settings() const;
};

// How the rows are found. A reader that marks rows needs columns that tell the unpublished rows and their
// order. A reader of the database's log needs neither.
enum class Reading : std::uint8_t { marking, log };

// A mapping resolved against a table: the column that has each role.
struct Layout {
  std::map<Role, Column> columns;  // always has an id and a payload
  std::vector<std::pair<std::string, Column>> header_columns;
  std::string topic_prefix;     // before the topic column's value; with no such column, the whole topic
  std::vector<Column> row_key;  // names one row; only for marking

  const Column* find(Role role) const;
  // The content type for rows that have none of their own.
  std::string_view content_type() const;

  bool operator==(const Layout&) const = default;
};

// Fills each role that the mapping leaves open with the column of the usual name. Throws ConfigError for a
// mapped column that is missing or unfit, and, with a mapping to paste, for a needed role that stays open.
Layout resolve(const Description& table, const Mapping& mapping, Reading reading);

// The setting's name after "columns.".
std::string_view name_of(Role role);

// The candidate of that name, or else the only one that differs from it in letter case alone.
const std::string* match_name(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace outferry::table

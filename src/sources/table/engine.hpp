#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sources/table/layout.hpp"
#include "sources/table/row_id.hpp"
#include "sql/connection.hpp"

namespace outferry::table {

struct Index {
  std::vector<std::string> columns;
  std::string predicate;       // of a partial index
  bool is_unique_key = false;  // whole, unique, and with no column that can be null
};

// Where a column's numbers come from, if they are sure to rise.
struct Sequence {
  std::string name;  // as SQL
  bool is_cached = false;

  bool operator==(const Sequence&) const = default;
};

// A table with what the marking reader needs to know about it.
struct Inspection {
  Description table;                          // its name is the same however the user spelled it
  std::vector<Index> indexes;                 // the primary key first
  std::map<std::string, Sequence> sequences;  // by column
  std::set<std::string> self_updating;        // columns that change whenever their row does
  std::optional<std::string> reused;          // a column whose numbers come back once their rows are deleted
  std::string tie_break;                      // ORDER BY terms for the order of insertion, if it is known
  std::string key_hint;                       // follows the alias in a statement that finds rows by key
  bool is_partitioned = false;
  bool has_stored_sizes =
      false;  // the database runs inside the relay, and Engine::stored_size() works on every column
};

// The SQL for a user's table that differs between databases. The table's alias is always `t`. The defaults
// are the SQL that most databases accept.
class Engine {
 public:
  virtual ~Engine() = default;

  // Describes the table. Empty if there is no such table. Throws ConfigError if it could not be an outbox.
  virtual std::optional<Inspection> inspect(sql::Connection& connection, const TableName& name) const = 0;

  // The open transactions that may have drawn from the sequence, or nullopt if the database cannot tell.
  virtual std::optional<std::set<std::string>> writers(sql::Connection& connection,
                                                       const Sequence& sequence) const = 0;

  enum class Form : std::uint8_t {
    bytes,        // UTF-8 text that no session setting changes, or the bytes of a binary column
    key_part,     // what parse_key() reads
    fingerprint,  // plain text that no session setting changes
  };
  virtual std::string read(const Column& column, Form form) const = 0;
  // A condition that the row's value still has the type that read() and time_of() were written for.
  virtual std::string has_its_type(const Column& /*column*/) const { return "1 = 1"; }
  virtual std::string length_of(std::string_view bytes) const = 0;
  // The size of a stored value, where measuring what read() gives would load too much. It is negative for a
  // value that is missing.
  virtual std::optional<std::string> stored_size(const Inspection& /*table*/,
                                                 const Column& /*column*/) const {
    return std::nullopt;
  }
  virtual std::string literal(std::string_view text) const;

  // The column's value as Cell::maybe_time() reads it. Null if it is no time.
  virtual std::string time_of(const Column& column, const TimeFormat& format) const = 0;
  // The same for a time in one of a row's headers. Throws ConfigError unless the database can read that.
  virtual std::string time_of_header(const Column& headers, std::string_view name) const;
  // The statement's time, as the column stores times. The default suits a column of integers.
  virtual std::string now_for(const Column& column, const TimeFormat& format) const;
  // A condition that the column's time is not in the future, in a form that an index on the column can serve.
  virtual std::string has_passed(const Column& column, const TimeFormat& format) const;
  // Throws ConfigError if the database does not know the format's zone.
  virtual void require_zone(sql::Connection& connection, const TimeFormat& format) const = 0;
  // The zone of times that have none, if the mapping names no other. Empty if its offset is zero now.
  virtual std::string own_zone(sql::Connection& /*connection*/) const { return ""; }

  // A condition for the rows with these keys, and a condition that the expression `text` is one of these row
  // ids.
  virtual sql::Statement has_key(std::span<const Column> columns, std::span<const Key> keys) const;
  virtual sql::Statement is_among(std::string_view text, std::span<const std::string_view> row_ids) const;

  // Whether a reader of this database's log stored the position. A pipeline can switch from that reader to
  // polling.
  virtual bool is_log_position(std::string_view /*position*/) const { return false; }

  // SQL to suggest to the user. `pending` is the condition for unpublished rows, and `marker` its column.
  virtual std::string index_statement(const Inspection& table, const Column& indexed, const Column* marker,
                                      std::string_view pending) const = 0;
  virtual std::string order_advice(const Inspection& table, std::string_view new_column) const = 0;

  struct Traits {
    std::size_t rows_per_statement;
    std::string_view now_us;         // microseconds since 1970, the same all through a statement
    std::string_view delete_prefix;  // before FROM
    std::string_view fence;          // ends a subquery whose values must be computed only once
    bool has_large_objects = false;
  };
  virtual Traits traits() const = 0;
};

// Throws ConfigError if there is no such table.
Inspection inspect(const Engine& engine, const TableName& name, sql::Connection& connection);

std::string sql_name(std::string_view identifier);
std::string sql_name(const TableName& name);
// The column in SQL, as t."name".
std::string reference(const Column& column);

// Takes rows with the columns index_name, column_name (null for an expression), is_unique (the index is
// unique and the column not null) and predicate. The rows of one index are together. Also sets the table's
// unique key.
void add_indexes(Inspection& table, const sql::Result& rows);

}  // namespace outferry::table

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/source.hpp"
#include "sources/table/conditions.hpp"

namespace outferry::table {

// Rows as fetch() found them.
struct Fetched {
  std::vector<sql::Result> results;
  std::unordered_map<std::string_view, sql::Row> by_row_id;
};

// A user's table as it was when this object was made, and every statement on it. Immutable.
//
// A row is pending while it is unpublished and its pipeline has not set it aside. It is read once it is
// also due.
class OutboxTable {
 public:
  // Throws ConfigError if the table is missing or cannot be served.
  OutboxTable(const Engine& engine, Mapping mapping, sql::Connection& connection);
  OutboxTable(const OutboxTable&) = delete;
  OutboxTable& operator=(const OutboxTable&) = delete;

  const Engine& engine() const { return engine_; }
  // The user's mapping, with the name that the table was found under.
  const Mapping& mapping() const { return mapping_; }
  const Inspection& inspection() const { return inspection_; }
  const Layout& layout() const { return layout_; }
  std::string name() const { return inspection_.table.name.text(); }
  bool is_same_as(const OutboxTable& other) const;

  const Column& order() const { return layout_.columns.at(Role::order); }
  const Conditions& conditions() const { return conditions_; }

  // The table for a FROM clause, with the alias `t`. The second form suits a statement that finds rows by
  // key.
  const sql::Raw& name_with_alias() const { return table_; }
  const sql::Raw& name_for_key_lookup() const { return keyed_table_; }
  // A condition for the rows with the keys in these row ids.
  sql::Statement has_key(std::span<const std::string_view> row_ids) const;
  // Selects the row's creation time, or NULL.
  std::string created_at() const;

  // What follows FROM to find the pending rows, and the expression for a row's id.
  sql::Statement pending_rows(const std::string& pipeline) const;
  const sql::Raw& row_id_sql() const { return row_id_; }

  // The first pending rows in order: each one's `row_id`, and its `order_value` if that is a number or a
  // time.
  sql::Result scan(sql::Connection& connection, const std::string& pipeline,
                   std::optional<std::int64_t> after, std::size_t limit) const;
  // The order value, as scan() gives it, of the last unpublished row.
  std::optional<std::int64_t> last_in_order(sql::Connection& connection) const;
  // Counts the pending rows that are due, and those that are not.
  Backlog backlog(sql::Connection& connection, const std::string& pipeline) const;
  Backlog not_due(sql::Connection& connection, const std::string& pipeline) const;

  // Adds those of the rows that are still unpublished, with their content if it is within the limit. Throws
  // if a column has changed its type.
  void fetch(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
             std::int64_t max_content_bytes, Fetched& fetched) const;
  // Fetches any one row that passes the filters, published or not.
  sql::Result fetch_any(sql::Connection& connection, std::int64_t max_content_bytes) const;
  static std::int64_t content_bytes(sql::Row fetched);
  static bool has_content(sql::Row fetched);
  // Copies a fetched row into the batch's memory.
  Record to_record(sql::Row fetched, Batch& batch, std::int64_t max_event_bytes) const;

  // Marks or deletes the rows. Throws unless exactly those of them that were unpublished are changed.
  void mark(sql::Connection& connection, const std::vector<std::string_view>& row_ids) const;
  void note_failure(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
                    std::int64_t attempts, const std::string& error) const;

  // Throws if the database would refuse the zone, or to scan, fetch or mark rows. Changes nothing.
  void require_privileges(sql::Connection& connection) const;
  // Throws the ConfigError for a key that names several rows, or none.
  [[noreturn]] void refuse_key(std::string_view problem) const;

 private:
  std::string order_as_number() const;
  sql::Statement unpublished_with_key(std::span<const std::string_view> row_ids) const;
  sql::Statement exactly(std::span<const std::string_view> row_ids) const;
  sql::Statement select_content(const sql::Statement& condition, std::int64_t max_content_bytes) const;
  sql::Result run_select_content(sql::Connection& connection, const sql::Statement& condition,
                                 std::int64_t max_content_bytes) const;
  sql::Statement marking(const sql::Statement& condition) const;
  std::optional<sql::Statement> noting(const sql::Statement& condition, std::int64_t attempts,
                                       const std::string& error) const;

  const Engine& engine_;
  Mapping mapping_;
  Inspection inspection_;
  Layout layout_;
  Conditions conditions_{engine_, layout_};
  std::string tag_;
  sql::Raw table_;
  sql::Raw keyed_table_;
  sql::Raw row_id_;
  sql::Raw unpublished_;
};

}  // namespace outferry::table

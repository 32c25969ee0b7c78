// The part of OutboxTable that finds rows.

#include "sources/table/outbox_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sources/sql/polling.hpp"
#include "store/sql/set_aside.hpp"
#include "support/error.hpp"

namespace outferry::table {
namespace {

using sql::Raw;
using sql::Statement;

}  // namespace

OutboxTable::OutboxTable(const Engine& engine, Mapping mapping, sql::Connection& connection)
    : engine_(engine),
      mapping_(std::move(mapping)),
      inspection_(inspect(engine, mapping_.table, connection)),
      layout_(resolve(inspection_.table, mapping_, Reading::marking)),
      tag_(tag_of(layout_.row_key)),
      table_{sql_name(inspection_.table.name) + " AS t"},
      keyed_table_{table_.text + inspection_.key_hint},
      unpublished_{conditions_.is_unpublished()} {
  mapping_.table = inspection_.table.name;
  row_id_.text = fmt::format("('{}/'", tag_);
  for (const Column& column : layout_.row_key) {
    row_id_.text += fmt::format(" || {} || '/'", engine.read(column, Engine::Form::key_part));
  }
  const Column* created = layout_.find(Role::created_at);
  if (created != nullptr && !inspection_.self_updating.contains(created->name)) {
    row_id_.text += fmt::format(" || COALESCE({}, '')", engine.read(*created, Engine::Form::fingerprint));
  }
  row_id_.text += ')';
}

bool OutboxTable::is_same_as(const OutboxTable& other) const {
  return table_.text == other.table_.text && row_id_.text == other.row_id_.text && layout_ == other.layout_ &&
         inspection_.sequences == other.inspection_.sequences;
}

std::string OutboxTable::created_at() const { return conditions_.time(Role::created_at).value_or("NULL"); }

std::string OutboxTable::order_as_number() const {
  if (order().kind == Kind::integer) return reference(order());
  const Column* created = layout_.find(Role::created_at);
  const bool holds_times = is_time(order().kind) || (created != nullptr && *created == order());
  return holds_times ? *conditions_.time(Role::order) : "NULL";
}

Statement OutboxTable::pending_rows(const std::string& pipeline) const {
  return {"? WHERE ? AND ?", table_, unpublished_, sql::is_not_set_aside(pipeline, row_id_)};
}

sql::Result OutboxTable::scan(sql::Connection& connection, const std::string& pipeline,
                              std::optional<std::int64_t> after, std::size_t limit) const {
  Statement select("SELECT ? AS row_id, ? AS order_value FROM ? AND ?", row_id_, Raw{order_as_number()},
                   pending_rows(pipeline), Raw{conditions_.is_due()});
  if (after) select.add(" AND ? > ?", Raw{reference(order())}, *after);
  select.add(" ORDER BY ?", Raw{reference(order())});
  if (!order().is_sequence && layout_.row_key != std::vector{order()}) {
    if (inspection_.tie_break.empty()) {
      for (const Column& column : layout_.row_key) select.add(", ?", Raw{reference(column)});
    } else {
      select.add(", ?", Raw{inspection_.tie_break});
    }
  }
  return connection.run(select.add(" LIMIT ?", limit));
}

std::optional<std::int64_t> OutboxTable::last_in_order(sql::Connection& connection) const {
  const Raw column{reference(order())};
  const auto last = connection.run({"SELECT ? FROM ? WHERE ? AND ? IS NOT NULL ORDER BY ? DESC LIMIT 1",
                                    Raw{order_as_number()}, table_, unpublished_, column, column});
  return last.rows.empty() ? std::nullopt : last.value().maybe_number();
}

// A row has waited since it fell due, if that was after its creation.
Backlog OutboxTable::backlog(sql::Connection& connection, const std::string& pipeline) const {
  const auto created = conditions_.time(Role::created_at);
  const auto due = conditions_.time(Role::due_at);
  const auto since = created && due ? fmt::format("CASE WHEN {0} > {1} THEN {0} ELSE {1} END", *due, *created)
                                    : created_at();
  return sql::count_backlog(connection, {"SELECT ? AS created FROM ? AND ?", Raw{since},
                                         pending_rows(pipeline), Raw{conditions_.is_due()}});
}

Backlog OutboxTable::not_due(sql::Connection& connection, const std::string& pipeline) const {
  return sql::count_backlog(connection, {"SELECT 0 AS created FROM ? AND NOT (?)", pending_rows(pipeline),
                                         Raw{conditions_.is_due()}});
}

Statement OutboxTable::has_key(std::span<const std::string_view> row_ids) const {
  std::vector<Key> keys;
  keys.reserve(row_ids.size());
  for (const auto row_id : row_ids) {
    if (auto key = parse_key(row_id, tag_); key.size() == layout_.row_key.size())
      keys.push_back(std::move(key));
  }
  return keys.empty() ? "1 = 0" : engine_.has_key(layout_.row_key, keys);
}

// The CASE keeps the planner from preferring the index of unpublished rows to the key's.
Statement OutboxTable::unpublished_with_key(std::span<const std::string_view> row_ids) const {
  return {"? AND CASE WHEN ? THEN 1 ELSE 0 END > 0", has_key(row_ids), unpublished_};
}

Statement OutboxTable::exactly(std::span<const std::string_view> row_ids) const {
  return {"? AND ?", unpublished_with_key(row_ids), engine_.is_among(row_id_.text, row_ids)};
}

void OutboxTable::require_privileges(sql::Connection& connection) const {
  engine_.require_zone(connection, layout_.times);
  scan(connection, "", std::nullopt, 0);
  connection.run(select_content("1 = 0", 0));
  connection.run({"EXPLAIN ?", marking("1 = 0")});
  if (const auto update = noting("1 = 0", 0, "")) connection.run({"EXPLAIN ?", *update});
}

void OutboxTable::refuse_key(std::string_view problem) const {
  std::string columns;
  for (const Column& column : layout_.row_key) columns += (columns.empty() ? "" : ", ") + column.name;
  throw ConfigError(
      "table {}: {} ({}), so nothing more is marked; correct the rows and make it a primary key", name(),
      problem, columns);
}

}  // namespace outferry::table

// The part of OutboxTable that writes to rows.

#include <algorithm>
#include <limits>

#include "sources/table/outbox_table.hpp"
#include "sql/shared_rows.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

using sql::Raw;
using sql::Statement;

// How much text the column can hold. A note that does not fit would fail the whole commit.
std::size_t room_in(const Column& text) {
  const auto open = text.type.find('(');
  if (open == std::string::npos) return text.type == "tinytext" ? 255 : std::string::npos;
  return parse_integer(text.type.substr(open + 1, text.type.find(')') - open - 1)).value_or(255);
}

std::int64_t largest_in(const Column& integer) {
  return integer.type.starts_with("tinyint") ? 127 : integer.type.starts_with("smallint") ? 32767 : 1 << 22;
}

Statement assign(const Column& column, const Statement& value) {
  return {"? = ?", Raw{sql_name(column.name)}, value};
}

}  // namespace

Statement OutboxTable::marking(const Statement& condition) const {
  if (layout_.deletes) {
    return {"? FROM ? WHERE ?", Raw{std::string(engine_.traits().delete_prefix)}, keyed_table_, condition};
  }
  std::vector<Statement> assignments;
  if (const Column* flag = layout_.find(Role::published)) {
    assignments.push_back(assign(*flag, {"?", Raw{conditions_.published_value()}}));
  }
  if (const Column* time = layout_.find(Role::published_at)) {
    assignments.push_back(assign(*time, {"?", Raw{engine_.now_for(*time, layout_.times)}}));
  }
  for (const auto& [column, value] : layout_.also_set) {
    assignments.push_back(assign(column, {"?", Raw{engine_.literal(value)}}));
  }
  return {"UPDATE ? SET ? WHERE ?", keyed_table_, sql::list(assignments), condition};
}

// The rows are marked in chunks. Only SQLite needs more than one for a call, and there no chunk commits by
// itself.
void OutboxTable::mark(sql::Connection& connection, const std::vector<std::string_view>& row_ids) const {
  sql::in_chunks(row_ids, engine_.traits().rows_per_statement, [&](auto chunk) {
    const Statement delivered = exactly(chunk);
    std::int64_t marked = 0;
    try {
      marked = connection.run_last(marking(delivered), std::ssize(chunk));
    } catch (const sql::TooManyRows&) {
      refuse_key("several rows have the same key");
    }
    if (marked == std::ssize(chunk)) return;
    // A row that someone else marked or deleted is no error, but one that stays unpublished would be sent for
    // ever.
    if (connection.select_number({"SELECT count(*) FROM ? WHERE ?", keyed_table_, delivered}) > 0) {
      throw ConfigError("delivered rows of table {} stay unpublished; look for a trigger or a row policy",
                        name());
    }
  });
}

std::optional<Statement> OutboxTable::noting(const Statement& condition, std::int64_t attempts,
                                             const std::string& error) const {
  std::vector<Statement> assignments;
  if (const Column* column = layout_.find(Role::attempts)) {
    assignments.push_back(assign(*column, {"?", std::min(attempts, largest_in(*column))}));
  }
  if (const Column* column = layout_.find(Role::last_error)) {
    assignments.push_back(assign(*column, {"?", error.substr(0, room_in(*column))}));
  }
  if (assignments.empty()) return std::nullopt;
  Statement update("UPDATE ? SET ? WHERE ?", keyed_table_, sql::list(assignments), condition);
  // A huge row gets no note from a database that runs inside the relay, which would load it to rewrite it.
  for (const Column& column : inspection_.table.columns) {
    if (const auto size =
            inspection_.has_stored_sizes ? engine_.stored_size(inspection_, column) : std::nullopt)
      update.add(" AND ? <= ?", Raw{*size}, sql::usual_value_bytes);
  }
  return update;
}

void OutboxTable::note_failure(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
                               std::int64_t attempts, const std::string& error) const {
  sql::in_chunks(row_ids, engine_.traits().rows_per_statement, [&](auto chunk) {
    const auto update = noting(exactly(chunk), attempts, error);
    if (!update) return;
    sql::shared_rows_transaction(
        connection, [&] { connection.run_last(*update, std::numeric_limits<std::int64_t>::max()); });
  });
}

}  // namespace outferry::table

#include "sources/table/pruner.hpp"

#include <limits>

#include "sql/shared_rows.hpp"
#include "store/sql/pruning.hpp"
#include "store/sql/set_aside.hpp"
#include "store/sql/sql_store.hpp"

namespace outferry::table {
namespace {

std::optional<std::string> age_of_row(const OutboxTable& table) {
  const auto created = table.conditions().time(Role::created_at);
  return created ? created : table.conditions().time(Role::published_at);
}

// What was found among some rows, in the order of the table's key.
struct Survey {
  std::vector<std::string_view> removable;  // the ids of rows that are published and expired
  std::int64_t pending = 0;                 // expired, and yet to be sent
  bool has_young_rows = false;
  std::string next;  // the id of the row after these; empty at the table's end
};

// Selects one batch and the row after it. Starts at the row with the id `from`, or at the first if that is
// empty.
sql::Statement select_batch(const OutboxTable& table, const std::string& pipeline, std::string_view from) {
  const auto key = sql::join(table.layout().row_key, ", ",
                             [](const Column& column) { return sql::Raw{reference(column)}; });
  sql::Statement select(R"(
      SELECT ? AS row_id, ? AS created, CASE WHEN ? THEN 1 ELSE 0 END AS is_published,
             CASE WHEN ? THEN CASE WHEN ? THEN 0 ELSE 1 END ELSE 0 END AS is_pending
      FROM ?)",
                        table.row_id_sql(), sql::Raw{*age_of_row(table)},
                        sql::Raw{table.conditions().is_published()},
                        sql::Raw{table.conditions().is_unpublished()},
                        sql::is_set_aside(pipeline, table.row_id_sql()), table.name_for_key_lookup());
  // The starting key is read from its row, which spares the key a round trip through text, whatever its
  // types.
  if (!from.empty()) {
    select.add(" WHERE (?) >= (SELECT ? FROM ? WHERE ?)", key, key, table.name_for_key_lookup(),
               table.has_key({&from, 1}));
  }
  return select.add(" ORDER BY ? LIMIT ?", key, table.engine().traits().rows_per_statement + 1);
}

Survey survey(const OutboxTable& table, sql::Result& batch, Timestamp cutoff, Timestamp now) {
  Survey found;
  if (batch.rows.size() > table.engine().traits().rows_per_statement) {
    found.next = batch.rows.back()["row_id"].string();
    batch.rows.pop_back();
  }
  for (const sql::Row row : batch.rows) {
    const auto created = row["created"].maybe_time();
    // A row that is undated, or dated in the future, says nothing about the age of those after it.
    if (!created || *created > now) continue;
    if (*created >= cutoff) {
      found.has_young_rows = true;
    } else if (row["is_published"].is_true()) {
      found.removable.push_back(row["row_id"].text);
    } else {
      found.pending += row["is_pending"].number;
    }
  }
  return found;
}

// Deletes those of the rows that are still published, and returns their number. Empty if the fence is stale.
std::optional<std::int64_t> remove_published(sql::Connection& connection, const OutboxTable& table,
                                             const std::vector<std::string_view>& row_ids,
                                             const PruneFence& fence) {
  const Engine& engine = table.engine();
  // The CASE keeps the planner to the key's index.
  const sql::Statement remove("? FROM ? WHERE ? AND ? AND CASE WHEN ? THEN 1 ELSE 0 END > 0",
                              sql::Raw{std::string(engine.traits().delete_prefix)},
                              table.name_for_key_lookup(), table.has_key(row_ids),
                              engine.is_among(table.row_id_sql().text, row_ids),
                              sql::Raw{table.conditions().is_published()});
  std::optional<std::int64_t> removed;
  sql::shared_rows_transaction(connection, [&] {
    if (sql::hold_prune_fence(connection, fence))
      removed = connection.run_last(remove, std::numeric_limits<std::int64_t>::max());
  });
  return removed;
}

}  // namespace

std::optional<std::string> find_pruning_obstacle(const OutboxTable& table) {
  if (table.layout().deletes) {
    return fmt::format("table {} needs no pruning, since its rows are deleted as they are delivered",
                       table.name());
  }
  if (age_of_row(table)) return std::nullopt;
  return fmt::format(
      "table {} cannot be pruned, since no column says how old a row is; name one with --column "
      "created_at=NAME",
      table.name());
}

PruneReport prune_table(sql::Connection& connection, const OutboxTable& table, const PruneRequest& request) {
  PruneReport report{.resume_at = request.resume_at};
  const Timestamp now = sql::server_time(connection);
  while (!report.is_complete && request.should_go_on(report.removed)) {
    auto batch = connection.run(select_batch(table, request.pipeline, report.resume_at));
    // If the row to resume at is gone, the next pass starts over.
    if (batch.rows.empty() && !std::exchange(report.resume_at, "").empty()) break;
    const Survey found = survey(table, batch, request.cutoff, now);
    const auto removed = request.dry_run || found.removable.empty()
                             ? std::ssize(found.removable)
                             : remove_published(connection, table, found.removable, request.fence);
    if (!removed) break;
    report.removed += *removed;
    if (found.pending > 0) report.held["pipeline " + request.pipeline] += found.pending;
    const bool is_rest_young = is_keyed_by_age(table) && found.removable.empty() && found.has_young_rows;
    report.resume_at = is_rest_young && !request.thorough ? "" : found.next;
    report.is_complete = report.resume_at.empty();
  }
  return report;
}

}  // namespace outferry::table

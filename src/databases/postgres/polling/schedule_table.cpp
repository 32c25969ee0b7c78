#include "databases/postgres/polling/schedule_table.hpp"

#include "databases/postgres/common/remedy.hpp"
#include "databases/postgres/polling/event_table.hpp"
#include "support/moment.hpp"

namespace outferry::postgres {
namespace {

class PostgresScheduleTable final : public managed::ScheduleTable {
 public:
  std::optional<std::string> find_remedy(sql::Connection& connection,
                                         const sql::ColumnUse& use) const override {
    return find_column_remedy(connection, use);
  }

  sql::Statement time_value(Timestamp time) const override {
    return {"(SELECT ?::timestamptz)", rfc3339(time)};
  }

  // The subquery hides the time from the planner. Its statistics say that nothing is due, and it could then
  // choose to sort all that is.
  sql::Statement is_due() const override { return "due_at <= (SELECT statement_timestamp())"; }
  sql::Statement time_in(const char* column) const override { return column; }
  sql::Statement has_due() const override { return "SELECT outferry.has_due()"; }

  sql::Statement takes_turn() const override { return "(SELECT pg_try_advisory_xact_lock(1869968486, 4))"; }

  // One statement, so it commits by itself, also through a pooler. The txid is the column's default, but
  // evaluated once: ringing the bell for each row would slow the move.
  std::int64_t move(sql::Connection& connection, const sql::Statement& condition,
                    const MoveRequest& limits) const override {
    const sql::Raw columns{managed::moved_columns};
    return connection
        .run({R"(
        WITH locked AS (
          SELECT ctid AS place, due_at, seq, ? AS size FROM {scheduled}
          WHERE ? AND ?
          ORDER BY due_at, seq LIMIT ? FOR UPDATE SKIP LOCKED),
        moved AS (
          DELETE FROM {scheduled} WHERE ctid = ANY (ARRAY(
            SELECT place FROM (SELECT place, sum(size) OVER (ORDER BY due_at, seq ROWS UNBOUNDED PRECEDING) - size AS bytes_before
                               FROM locked) AS sized
            WHERE bytes_before < ?))
          RETURNING due_at, seq, ?)
        INSERT INTO {events} (txid, ?)
        SELECT (SELECT CASE WHEN pg_try_advisory_xact_lock_shared(1869968486, 1)
                            THEN pg_current_xact_id() ELSE outferry.ring() END), ?
        FROM moved ORDER BY due_at, seq)",
              event_table().content_bytes("scheduled"), takes_turn(), condition, limits.max_events,
              limits.max_bytes, columns, columns, columns})
        .changed;
  }
};

}  // namespace

const managed::ScheduleTable& schedule_table() {
  static const PostgresScheduleTable table;
  return table;
}

}  // namespace outferry::postgres

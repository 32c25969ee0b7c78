#include "databases/mysql/schedule_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "databases/mysql/connection.hpp"
#include "databases/mysql/remedy.hpp"
#include "sources/managed/event_rows.hpp"
#include "sql/shared_rows.hpp"

namespace outferry::mysql {
namespace {

// The rows of {scheduled}, as `s`, whose ids are in a JSON array in hexadecimal. Only a join makes sure of
// lookups by primary key. A scan would wait for any locked row that it met, and a lock taken through another
// index could deadlock with a writer's cancel.
sql::Statement scheduled_with_ids(const sql::Statement& ids) {
  return {R"(JSON_TABLE(?, '$[*]' COLUMNS (wanted VARCHAR(4096) CHARACTER SET ascii PATH '$')) chosen
             STRAIGHT_JOIN {scheduled} s FORCE INDEX (PRIMARY) ON s.id = UNHEX(chosen.wanted))",
          ids};
}

// Locks the first rows that meet the condition, and keeps their ids in @outferry_due.
sql::Statement lock_due_rows(const sql::Statement& condition, const MoveRequest& limits) {
  return {R"(
      SET SESSION group_concat_max_len = 16777216;
      SELECT COALESCE(CONCAT('["', GROUP_CONCAT(HEX(id) SEPARATOR '","'), '"]'), '[]') INTO @outferry_due
      FROM (SELECT id, SUM(content_bytes) OVER (ORDER BY due_at, seq) - content_bytes AS bytes_before
            FROM (SELECT id, due_at, seq, content_bytes FROM {scheduled} FORCE INDEX (outferry_scheduled_due)
                  WHERE ? ORDER BY due_at, seq LIMIT ? FOR UPDATE SKIP LOCKED) held) sized
      WHERE bytes_before < ?)",
          condition, limits.max_events, limits.max_bytes};
}

// By default MariaDB keeps a table's counter locked throughout an INSERT ... SELECT, and every writer would
// wait. So there the rows are inserted one by one. MySQL has no such loop, and by default no such lock.
sql::Statement copy_to_outbox(const sql::Statement& rows, bool is_mariadb) {
  const sql::Raw columns{managed::moved_columns};
  const sql::Statement in_order("SELECT ? FROM ? ORDER BY s.due_at, s.seq", columns, rows);
  if (!is_mariadb) return {"INSERT INTO {events} (?) ?", columns, in_order};
  return {R"(
      FOR e IN (?) DO
        INSERT INTO {events} (?) VALUES (e.id, e.topic, e."key", e.type, e.content_type, e.headers, e.payload);
      END FOR)",
          in_order, columns};
}

class MysqlScheduleTable final : public managed::ScheduleTable {
 public:
  std::optional<std::string> find_remedy(sql::Connection& connection,
                                         const sql::ColumnUse& use) const override {
    return find_column_remedy(connection, use);
  }

  std::vector<sql::ColumnUse> further_uses() const override {
    return {{"moves", "moves", "SELECT"}, {"moves", "moves", "UPDATE"}};
  }

  sql::Statement time_value(Timestamp time) const override {
    return {"TIMESTAMPADD(MICROSECOND, ?, TIMESTAMP '1970-01-01 00:00:00')", time.time_since_epoch().count()};
  }

  sql::Statement is_due() const override { return "due_at <= UTC_TIMESTAMP(6)"; }

  sql::Statement time_in(const char* column) const override {
    return {"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', ?)", sql::Raw{column}};
  }

  sql::Statement takes_turn() const override {
    return "(SELECT only_row FROM {moves} WHERE only_row = 1 FOR UPDATE SKIP LOCKED) = 1";
  }

  // run_last() sends all the statements with their commit, and counts the rows of the last. The first takes
  // the relays' turn to move. The second makes moves on two nodes of a Galera cluster conflict.
  std::int64_t move(sql::Connection& connection, const sql::Statement& condition,
                    const MoveRequest& limits) const override {
    const sql::Statement rows = scheduled_with_ids("@outferry_due");
    const bool is_mariadb = dynamic_cast<const Connection&>(connection).is_mariadb();
    // MariaDB refuses NOWAIT in a block, but there run_last() makes the first statement wait for no lock.
    const sql::Statement script(R"(
        SELECT moves INTO @outferry_moves FROM {moves} WHERE only_row = 1 FOR UPDATE ?;
        UPDATE {moves} SET moves = moves + 1 WHERE only_row = 1; ?; ?; DELETE s FROM ?)",
                                sql::Raw{is_mariadb ? "" : "NOWAIT"}, lock_due_rows(condition, limits),
                                copy_to_outbox(rows, is_mariadb), rows);
    std::int64_t moved = 0;
    try {
      sql::transaction(connection, [&] { moved = connection.run_last(script, limits.max_events); });
    } catch (const sql::RowsLocked&) {
      return 0;
    }
    return moved;
  }

  sql::Statement remove(sql::Connection& connection, std::span<const std::int64_t> seqs) const override {
    return {"DELETE s FROM ? WHERE ?", rows_numbered(connection, seqs), managed::among(seqs)};
  }

  sql::Statement set_error(sql::Connection& connection, std::int64_t seq,
                           const std::string& error) const override {
    return {"UPDATE ? SET s.last_error = ? WHERE s.seq = ?", rows_numbered(connection, {&seq, 1}), error,
            seq};
  }

 private:
  // An id may have been used again by the time of the write, which must therefore compare the number too.
  static sql::Statement rows_numbered(sql::Connection& connection, std::span<const std::int64_t> seqs) {
    const auto ids = connection.run(
        {R"(SELECT CONCAT('"', HEX(id), '"') FROM {scheduled} WHERE ?)", managed::among(seqs)});
    return scheduled_with_ids({"?", fmt::format("[{}]", fmt::join(ids.texts(), ","))});
  }
};

}  // namespace

const managed::ScheduleTable& schedule_table() {
  static const MysqlScheduleTable table;
  return table;
}

}  // namespace outferry::mysql

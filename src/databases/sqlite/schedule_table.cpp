#include "databases/sqlite/schedule_table.hpp"

#include "databases/sqlite/event_table.hpp"
#include "databases/sqlite/remedy.hpp"
#include "sources/managed/event_rows.hpp"
#include "support/moment.hpp"

namespace outferry::sqlite {
namespace {

// Times are compared as Julian days, since their texts may be in any form and zone that SQLite reads.
class SqliteScheduleTable final : public managed::ScheduleTable {
 public:
  std::optional<std::string> find_remedy(sql::Connection& connection,
                                         const sql::ColumnUse& use) const override {
    return find_column_remedy(connection, use);
  }

  sql::Statement due() const override { return "julianday(due_at)"; }
  sql::Statement time_value(Timestamp time) const override { return {"julianday(?)", rfc3339(time)}; }

  // SQLite rounds a time to milliseconds, so one that equals the present may still be to come.
  sql::Statement is_due() const override { return "julianday(due_at) < julianday('now')"; }

  sql::Statement time_in(const char* column) const override {
    return {"CAST(round((julianday(?) - 2440587.5) * 86400000) AS INTEGER) * 1000", sql::Raw{column}};
  }

  // The one write lock keeps other relays and every cancel out.
  std::int64_t move(sql::Connection& connection, const sql::Statement& condition,
                    const MoveRequest& limits) const override {
    std::vector<std::int64_t> seqs;
    sql::transaction(connection, [&] {
      const auto first =
          connection.run({"SELECT seq, ? AS size FROM {scheduled} WHERE ? ORDER BY ?, seq LIMIT ?",
                          event_table.content_bytes("scheduled"), condition, due(), limits.max_events});
      std::int64_t bytes = 0;
      for (const sql::Row row : first.rows) {
        if (bytes >= limits.max_bytes) break;
        bytes += row["size"].number;
        seqs.push_back(row["seq"].number);
      }
      if (seqs.empty()) return;
      const sql::Raw columns{managed::moved_columns};
      connection.run(
          {"INSERT INTO {events} (?) SELECT ? FROM {scheduled} NOT INDEXED WHERE ? ORDER BY ?, seq", columns,
           columns, managed::among(seqs), due()});
      connection.run(remove(connection, seqs));
    });
    return std::ssize(seqs);
  }
};

}  // namespace

const managed::ScheduleTable& schedule_table() {
  static const SqliteScheduleTable table;
  return table;
}

}  // namespace outferry::sqlite

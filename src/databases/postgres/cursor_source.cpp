#include "databases/postgres/cursor_source.hpp"

#include <algorithm>

#include "databases/postgres/cdc/source.hpp"
#include "databases/postgres/cursor_reader.hpp"
#include "databases/postgres/snapshot.hpp"

namespace outferry::postgres {
namespace {

constexpr std::int64_t rows_searched_for_arrivals = 100'000;

void add_rows(Backlog& backlog, sql::Connection& connection, const sql::Statement& rows) {
  const auto found = connection.run({"SELECT count(*), min(created_at) FROM (?) AS pending", rows});
  backlog.events += found.rows[0][0].number;
  if (const auto oldest = found.rows[0][1].maybe_time()) {
    backlog.oldest = std::min(*oldest, backlog.oldest.value_or(*oldest));
  }
}

// Where a count looks for rows from another cluster. It has a limit, since no index finds them.
std::string newest_seqs(sql::Connection& connection, const CursorPosition& position) {
  if (!position.by_arrival) return {};
  const auto first = connection.run(
      {"SELECT min(seq) FROM (SELECT seq FROM {events} WHERE seq <= ? ORDER BY seq DESC LIMIT ?) AS newest",
       position.high, rows_searched_for_arrivals});
  return fmt::format("{{[{},)}}", first.value().number);
}

Backlog count_pending(sql::Connection& connection, const CursorPosition& position) {
  const auto first = [](const sql::Statement& condition) -> sql::Statement {
    return {"SELECT created_at FROM {events} WHERE ? ORDER BY seq LIMIT ?", condition,
            Backlog::exact_up_to + 1};
  };
  Backlog backlog;
  add_rows(backlog, connection, first({"seq > ?", position.high}));
  if (backlog.events > Backlog::exact_up_to) {
    // Looking for late rows would scan the whole backlog.
    backlog.is_estimate = true;
    backlog.events =
        connection.run({"SELECT max(seq) - min(seq) + 1 FROM {events} WHERE seq > ?", position.high})
            .value()
            .number;
    return backlog;
  }
  if (position.phase != CursorPosition::Phase::steady) {
    add_rows(backlog, connection, first({"? AND seq <= ?", position.remaining_in_phase(), position.high}));
  }
  add_rows(backlog, connection, position.late_rows("created_at", newest_seqs(connection, position)));
  return backlog;
}

}  // namespace

std::vector<std::string> CursorSource::check(sql::Connection& connection) const {
  connection.run("SELECT FROM {events} LIMIT 0");
  const auto cache = connection.run(
      "SELECT seqcache FROM pg_sequence WHERE seqrelid = pg_get_serial_sequence('{events}', "
      "'seq')::regclass");
  auto warnings = cdc::warn_of_log_only_events(connection);
  if (cache.value().number == 1) return warnings;
  warnings.emplace_back(
      "the events' sequence has a cache, which breaks order per key; run ALTER TABLE outferry.events ALTER "
      "seq SET CACHE 1");
  return warnings;
}

std::string CursorSource::present(sql::Connection& connection) const {
  const auto now =
      connection.run({"SELECT max(seq), pg_current_snapshot()::text, ? FROM {events}", is_subscribed()});
  const sql::Row row = now.rows[0];
  return CursorPosition{.high = row[0].number,
                        .seen = Snapshot::from_server(row[1].text).text(),
                        .by_arrival = row[2].number != 0}
      .text();
}

std::string CursorSource::adopt(sql::Connection& connection, const ShardId& shard, std::string stored) const {
  return adopt_position(connection, shard, CursorPosition::parse(stored)).text();
}

Backlog CursorSource::backlog(sql::Connection& connection, const ShardId& /*shard*/,
                              const std::string& position) const {
  Backlog backlog;
  sql::transaction(connection, [&] {
    // Statistics never know about the newest rows, and would suggest scanning the table.
    connection.run_script("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off");
    backlog = count_pending(connection, CursorPosition::parse(position));
  });
  return backlog;
}

sql::Statement CursorSource::passed(const std::string& position) const {
  return CursorPosition::parse(position).passed();
}

std::optional<std::string> CursorSource::earliest(const std::string& one, const std::string& other) const {
  if (one == other) return one;
  const auto position = CursorPosition::earliest(CursorPosition::parse(one), CursorPosition::parse(other));
  return position ? std::optional(position->text()) : std::nullopt;
}

std::unique_ptr<Reader> CursorSource::open(const ReaderStart& start) const {
  return std::make_unique<CursorReader>(address_, start, use_bell_);
}

}  // namespace outferry::postgres

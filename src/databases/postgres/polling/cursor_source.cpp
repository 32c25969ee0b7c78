#include "databases/postgres/polling/cursor_source.hpp"

#include <algorithm>

#include "databases/postgres/common/log_only.hpp"
#include "databases/postgres/common/snapshot.hpp"
#include "databases/postgres/polling/cursor_reader.hpp"
#include "databases/postgres/polling/event_table.hpp"
#include "databases/postgres/polling/schedule_table.hpp"

namespace outferry::postgres {
namespace {

constexpr std::int64_t rows_searched_for_arrivals = 100'000;

void add_rows(Backlog& backlog, sql::Connection& connection, const sql::Statement& rows) {
  const auto found =
      connection.run({"SELECT count(*) AS events, min(created_at) AS oldest FROM (?) AS pending", rows});
  backlog.events += found.rows[0]["events"].number;
  if (const auto oldest = found.rows[0]["oldest"].maybe_time()) {
    backlog.oldest = std::min(*oldest, backlog.oldest.value_or(*oldest));
  }
}

// The range of seqs in which a count looks for rows from another cluster. It is limited, since no index finds
// them.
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
    // A large backlog is estimated without its late rows, since looking for them would scan all of it.
    backlog.is_estimate = true;
    backlog.events = connection.select_number(
        {"SELECT max(seq) - min(seq) + 1 FROM {events} WHERE seq > ?", position.high});
    return backlog;
  }
  if (position.phase != CursorPosition::Phase::steady) {
    add_rows(backlog, connection, first({"? AND seq <= ?", position.remaining_in_phase(), position.high}));
  }
  add_rows(backlog, connection, position.late_rows("created_at", newest_seqs(connection, position)));
  return backlog;
}

}  // namespace

CursorSource::CursorSource(sql::Connection& connection, const Address& address, std::optional<bool> use_bell)
    : PollingSource(connection, event_table(), schedule_table()), address_(address), use_bell_(use_bell) {}

std::vector<std::string> CursorSource::check(const std::string& /*pipeline*/) {
  connection().run("SELECT FROM {events} LIMIT 0");
  const auto cache = connection().select_number(
      "SELECT seqcache FROM pg_sequence WHERE seqrelid = pg_get_serial_sequence('{events}', "
      "'seq')::regclass");
  std::vector<std::string> warnings;
  if (has_managed_slot(connection()) && count_log_only(connection()) > 0) {
    warnings.emplace_back(
        "a pipeline in CDC mode has had events that are in no table; outferry.emit() writes rows "
        "while a pipeline polls, but polling misses rows that the application deletes at once");
  }
  if (cache != 1) {
    warnings.emplace_back(
        "the events' sequence has a cache, which breaks order per key; run ALTER TABLE outferry.events ALTER "
        "seq SET CACHE 1");
  }
  return warnings;
}

std::string cursor_at_head(sql::Connection& connection) {
  const auto now = connection.run(
      {"SELECT max(seq) AS high, pg_current_snapshot()::text AS snapshot, ? AS is_subscribed FROM {events}",
       is_subscribed()});
  const sql::Row row = now.rows[0];
  return CursorPosition{.high = row["high"].number,
                        .seen = Snapshot::from_server(row["snapshot"].text).text(),
                        .by_arrival = row["is_subscribed"].is_true()}
      .text();
}

std::optional<std::string> CursorSource::head_position() { return cursor_at_head(connection()); }

std::string CursorSource::resume_position(const ShardId& shard, std::string stored) {
  return resume_cursor(connection(), shard, CursorPosition::parse(stored)).text();
}

Backlog CursorSource::backlog(const ShardId& /*shard*/, const std::string& position) {
  Backlog pending;
  sql::transaction(connection(), [&] {
    // Table scans are turned off, because the planner's statistics never know the newest rows and would
    // suggest one.
    connection().run_script("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off");
    pending = count_pending(connection(), CursorPosition::parse(position));
  });
  return pending;
}

// The probes are for new rows, for rows of transactions that were running in the position's snapshot, and for
// rows of later ones. Each asks for an end of an index, which no statistics can turn into a table scan.
bool CursorSource::has_backlog(const ShardId& shard, const std::string& position) {
  const auto from = CursorPosition::parse(position);
  if (from.phase != CursorPosition::Phase::steady) return true;
  if (from.by_arrival) return Source::has_backlog(shard, position);
  return connection()
      .run_often({R"(
          SELECT (SELECT max(seq) FROM {events}) > ?
            OR EXISTS (SELECT FROM pg_snapshot_xip(?::pg_snapshot) AS running
                       WHERE running = (SELECT txid FROM {events} WHERE txid >= running ORDER BY txid LIMIT 1))
            OR (SELECT txid FROM {events} WHERE txid >= pg_snapshot_xmax(?::pg_snapshot) ORDER BY txid LIMIT 1)
                 < pg_snapshot_xmax(pg_current_snapshot())
            OR ?)",
                  from.high, from.seen, from.seen, is_subscribed()})
      .value()
      .is_true();
}

std::unique_ptr<Reader> CursorSource::open_reader(const ReaderStart& start) {
  return std::make_unique<CursorReader>(address_, start, use_bell_);
}

}  // namespace outferry::postgres

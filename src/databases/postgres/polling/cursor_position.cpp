#include "databases/postgres/polling/cursor_position.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "databases/postgres/common/log_position.hpp"
#include "databases/postgres/common/snapshot.hpp"
#include "store/sql/positions.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::postgres {
namespace {

// The transaction that put the row into this cluster. A row's xmin is only the low 32 bits of that id, which
// is taken to be the latest one with these bits. age() would wrap around at half that distance.
constexpr const char* arrival = R"(greatest(3,
    (SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint) -
    (((SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint) - xmin::text::bigint) & 4294967295)
  )::text::xid8)";

// The stored form of `by_arrival` is this id among a snapshot's running ones. No transaction has it, so
// release 0.1.0, which allows no further word in a position, reads the position as it always did.
constexpr std::int64_t arrival_mark = 2;

constexpr std::int64_t history_rows_examined = 100'000;

// A row whose txid is later than its arrival has the id of another cluster's transaction.
sql::Statement written_here() { return {"txid <= ?", sql::Raw{arrival}}; }

// The subquery makes the server parse the snapshot once, and not for every row.
sql::Statement has_finished(const char* transaction, const std::string& snapshot) {
  return {"pg_visible_in_snapshot(?, (SELECT ?::pg_snapshot))", sql::Raw{transaction}, snapshot};
}

[[noreturn]] void refuse_damaged() {
  throw ConfigError("the stored position is damaged; use a new pipeline name");
}

Snapshot stored_snapshot(std::string_view text) {
  auto snapshot = Snapshot::parse(text);
  if (!snapshot) refuse_damaged();
  return std::move(*snapshot);
}

std::string with_arrival_mark(const std::string& text) {
  Snapshot snapshot = stored_snapshot(text);
  snapshot.next = std::max(snapshot.next, arrival_mark + 1);
  snapshot.running.insert(arrival_mark);
  return snapshot.text();
}

// The first transaction of this cluster that is not part of the copy. A parallel restore can write the lease
// before the events, so the copy lasts until the newest rows that the stored position had passed arrived.
std::int64_t end_of_copy(sql::Connection& connection, const CursorPosition& stored, std::int64_t lease_id) {
  const auto history = connection.run({R"(
      SELECT max(arrival::text::bigint) FROM (
        SELECT txid, ? AS arrival FROM {events} WHERE seq <= ? ORDER BY seq DESC LIMIT ?) AS newest
      WHERE ? AND (txid > arrival OR txid::text::bigint <= ?))",
                                       sql::Raw{arrival}, stored.high, history_rows_examined,
                                       has_finished("txid", stored.seen), lease_id});
  return std::max(lease_id, history.value().number) + 1;
}

}  // namespace

std::optional<CursorPosition> CursorPosition::earliest(const CursorPosition& one,
                                                       const CursorPosition& other) {
  if (one.phase == Phase::copied || other.phase == Phase::copied) return std::nullopt;
  return CursorPosition{.high = std::min(one.high, other.high),
                        .seen = stored_snapshot(one.seen).common_with(stored_snapshot(other.seen)).text(),
                        .by_arrival = one.by_arrival || other.by_arrival};
}

CursorPosition CursorPosition::parse(std::string_view stored) {
  const auto in_log = LogPosition::parse(stored);
  if (in_log) stored = in_log->polling;
  if (stored.empty()) return {};
  const auto words = split(stored, ' ');
  if (words[0] != "cursor") {
    throw ConfigError(
        "the stored position is damaged, or belongs to another kind of reader; use a new pipeline name");
  }
  const bool paging = words.size() == 6 && (words[3] == "late" || words[3] == "copied");
  if (words.size() != 3 && !paging) refuse_damaged();

  CursorPosition position;
  const auto number = [](std::string_view word) {
    const auto value = parse_integer(word);
    if (!value) refuse_damaged();
    return *value;
  };
  const auto unmarked = [&](std::string_view word) {
    Snapshot snapshot = stored_snapshot(word);
    position.by_arrival |= snapshot.running.erase(arrival_mark) > 0;
    return snapshot.text();
  };
  position.high = number(words[1]);
  position.seen = unmarked(words[2]);
  if (paging) {
    position.phase = words[3] == "late" ? Phase::late : Phase::copied;
    position.after = number(words[4]);
    position.target = unmarked(words[5]);
  }
  return position;
}

std::string CursorPosition::text() const {
  const auto marked = [&](const std::string& own) { return by_arrival ? with_arrival_mark(own) : own; };
  if (phase == Phase::steady) return fmt::format("cursor {} {}", high, marked(seen));
  if (phase == Phase::late) return fmt::format("cursor {} {} late {} {}", high, marked(seen), after, target);
  return fmt::format("cursor {} {} copied {} {}", high, seen, after, marked(target));
}

// No row counts as done while a copy is being sent, since its rows have ids that `seen` knows nothing of.
sql::Statement CursorPosition::is_done() const {
  if (phase == Phase::copied) return "false";
  return {"(seq <= ? AND ?)", high, seen_in(seen)};
}

// The form pins the plan whatever the statistics say: OFFSET 0 keeps each probe apart, and `seq + 0`
// rules out the primary key.
sql::Statement CursorPosition::late_rows(const char* columns, const std::string& gaps,
                                         const sql::Statement& condition) const {
  const std::string& snapshot = phase == Phase::steady ? seen : target;
  const sql::Raw selected{columns};
  const sql::Statement is_late("seq + 0 <= ? AND ? AND ?", high, written_here(), condition);
  sql::Statement late(R"(
      SELECT was_running.* FROM pg_snapshot_xip(?::pg_snapshot) AS running, LATERAL (
        SELECT ? FROM {events}
        WHERE pg_visible_in_snapshot(running, (SELECT pg_current_snapshot())) AND txid = running AND ? OFFSET 0
      ) AS was_running)",
                      snapshot, selected, is_late);
  late.add(R"( UNION ALL (
      SELECT ? FROM {events} WHERE ? > 0 AND txid >= pg_snapshot_xmax(?::pg_snapshot)
      AND txid < pg_snapshot_xmax(pg_current_snapshot()) AND ? OFFSET 0))",
           selected, high, snapshot, is_late);
  if (!by_arrival) return late;
  // The rows that arrived since the snapshot, and that the probes above miss because of a foreign txid.
  return late.add(R"( UNION ALL
      SELECT arrived.* FROM unnest(?::int8multirange) AS gap, LATERAL (
        SELECT ? FROM {events} WHERE seq >= lower(gap) AND seq <= least(upper(gap) - 1, ?)
        AND NOT ? AND (? OR NOT ?) AND ? OFFSET 0
      ) AS arrived)",
                  gaps, selected, high, has_finished(arrival, snapshot), has_finished("txid", snapshot),
                  written_here(), condition);
}

sql::Statement CursorPosition::remaining_in_phase() const {
  if (phase == Phase::late) {
    return {"seq > ? AND seq <= ? AND NOT ? AND ?", after, high, seen_in(seen), seen_in(target)};
  }
  // The rows left out here came after the copy. They follow, as late or new rows.
  return {"seq > ? AND (seq > ? OR NOT ?) AND ?", after, high, has_finished("txid", seen), seen_in(target)};
}

sql::Statement CursorPosition::seen_in(const std::string& snapshot) const {
  const sql::Statement by_txid("(? OR NOT ?)", has_finished("txid", snapshot), written_here());
  return by_arrival ? sql::Statement("(? AND ?)", has_finished(arrival, snapshot), by_txid) : by_txid;
}

CursorPosition CursorPosition::after_phase() const {
  return {.high = std::max(high, after), .seen = target, .by_arrival = by_arrival};
}

sql::Statement is_subscribed() {
  return R"(EXISTS (SELECT FROM pg_subscription_rel
      WHERE '{events}'::regclass IN (srrelid::regclass, pg_partition_root(srrelid))))";
}

CursorPosition resume_cursor(sql::Connection& connection, const ShardId& shard, CursorPosition stored) {
  const bool was_copied = stored.phase == CursorPosition::Phase::copied;
  const auto lease = connection.run({R"(
      SELECT xmin <> written_by::xid
               OR pg_snapshot_xmax(?::pg_snapshot) > pg_snapshot_xmax(pg_current_snapshot()) AS is_copy,
             ?::text::bigint AS arrival, pg_current_snapshot()::text AS snapshot, ? AS is_subscribed
      FROM ?)",
                                     was_copied ? stored.target : stored.seen, sql::Raw{arrival},
                                     is_subscribed(), sql::lease_row(shard)});
  if (lease.rows.empty()) return stored;
  const sql::Row row = lease.rows[0];
  stored.by_arrival |= row["is_subscribed"].is_true();
  if (!row["is_copy"].is_true()) return stored;
  // Everything is sent again if the tables were copied a second time before the first copy was sent, since
  // three clusters' ids are then mixed.
  if (was_copied || stored.high == 0) return {.by_arrival = true};

  const auto before_first_unseen = connection.run(
      {"SELECT least(min(seq + 0) - 1, ?) FROM {events} WHERE txid >= pg_snapshot_xmin(?::pg_snapshot)",
       stored.high, stored.seen});
  const auto now = Snapshot::from_server(row["snapshot"].text);
  return {.high = stored.high,
          .seen = stored.seen,
          .phase = CursorPosition::Phase::copied,
          .after = before_first_unseen.value().number,
          .target = now.before(end_of_copy(connection, stored, row["arrival"].number)).text(),
          .by_arrival = true};
}

}  // namespace outferry::postgres

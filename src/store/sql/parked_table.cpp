#include "store/sql/parked_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <unordered_map>

#include "core/overlong.hpp"
#include "store/sql/parked_rows.hpp"
#include "store/sql/repairs.hpp"
#include "support/error.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t rows_per_statement = 128;
constexpr std::size_t ordinals_per_statement = 1024;
constexpr std::int64_t rows_per_page = 5000;
constexpr std::int64_t intents_per_call = 1000;

// A condition that leaves out dead rows in negative lanes. They hold up nothing, and stay unread until an
// operator retries them.
constexpr const char* waits_its_turn = "(lane > 0 OR state <> 'dead')";

ParkedState state_named(std::string_view name) {
  return name == "dead" ? ParkedState::dead : name == "held" ? ParkedState::held : ParkedState::retrying;
}

std::pair<Lane, Ordinal> lane_and_ordinal(Row row) { return {row["lane"].number, row["ordinal"].number}; }

Statement values_of(const LeaseKey& key, const Commit::NewRow& parked, bool in_unicode) {
  const Parked& row = parked.row;
  const Record& record = *parked.record;
  const auto payload = record.payload ? std::optional(Blob{*record.payload}) : std::nullopt;
  Statement values("(?, ?, ?, ?, ?, ?, {now} + ?, {now}, ?, ", key.values(), row.ordinal, row.lane,
                   name_of(row.state), row.attempts, storable_error(row.last_error, in_unicode),
                   row.next_try_in.count(), record.bytes());
  return values.add("?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.id, record.topic, record.key, payload,
                    record.type, record.content_type, record.headers,
                    record.created_at.time_since_epoch().count(), record.seq, record.row_id, record.oversize,
                    record.resend, record.partition);
}

}  // namespace

ParkedTable::ParkedTable(Connection& connection, LeaseKey key)
    : connection_(connection), key_(std::move(key)), of_lease_(key_.condition()) {}

// The range keeps a planner whose statistics say that the table is empty from reading all the lease's rows.
Statement ParkedTable::among(std::span<const Ordinal> ordinals) const {
  const auto [first, last] = std::ranges::minmax(ordinals);
  Statement condition("? AND ordinal BETWEEN ? AND ?", of_lease_, first, last);
  const bool is_range = last - first + 1 == std::ssize(ordinals) &&
                        std::ranges::adjacent_find(ordinals, std::greater_equal()) == ordinals.end();
  return is_range ? condition : condition.add(" AND ordinal IN (?)", list(ordinals));
}

// Each page starts after the last lane seen, so the rows held in a long lane are never all read.
bool ParkedTable::read_more_heads(std::vector<Parked>& heads) {
  const Lane after = heads.empty() ? std::numeric_limits<Lane>::min() : heads.back().lane;
  const auto page =
      connection_.run({R"(
      SELECT ordinal, lane, state, next_try_us - (SELECT {now}) AS wait_us FROM {parked}
      WHERE ? AND lane > ? AND ? ORDER BY lane, ordinal ?)",
                       of_lease_, after, Raw{waits_its_turn}, connection_.page_limit(rows_per_page)});
  if (!std::ranges::is_sorted(page.rows, {}, lane_and_ordinal)) refuse_answer("rows out of order");
  for (const Row row : page.rows) {
    if (!heads.empty() && heads.back().lane == row["lane"].number) continue;
    heads.push_back({.ordinal = row["ordinal"].number,
                     .lane = row["lane"].number,
                     .state = state_named(row["state"].text),
                     .next_try_in = Duration(std::max<std::int64_t>(row["wait_us"].number, 0))});
  }
  return std::ssize(page.rows) == rows_per_page;
}

// Selects the sizes of the first rows of each lane. A lateral join is used where there is one, since
// PostgreSQL would take longer to plan a branch for each lane than to run it.
Statement ParkedTable::select_sizes(std::span<const Lane> lanes, std::size_t rows_per_lane) const {
  const auto first_rows = [&](const Statement& lane, std::span<const Lane> its_values) -> Statement {
    const auto revived = deferred_.set_aside_in(its_values);
    const auto is_wanted = revived.empty() ? Statement("?", Raw{waits_its_turn})
                                           : Statement("(? OR ?)", Raw{waits_its_turn}, among(revived));
    return {
        R"((SELECT lane, ordinal, bytes, oversize FROM {parked}
            WHERE ? AND lane = ? AND ? ORDER BY lane, ordinal LIMIT ?) AS first_rows)",
        of_lease_, lane, is_wanted, rows_per_lane};
  };
  if (connection_.has_lateral_joins()) {
    return {"SELECT first_rows.* FROM unnest(CAST(? AS bigint[])) AS wanted, LATERAL ?",
            fmt::format("{{{}}}", fmt::join(lanes, ",")), first_rows("wanted", lanes)};
  }
  // SQLite allows a union 500 branches.
  std::vector<Statement> unions;
  in_chunks(lanes, rows_per_statement, [&](auto chunk) {
    unions.push_back(join(chunk, " UNION ALL ", [&](Lane lane) {
      return Statement("SELECT * FROM ?", first_rows({"?", lane}, {&lane, 1}));
    }));
  });
  return join(unions, " UNION ALL ",
              [](const Statement& some) { return Statement("SELECT * FROM (?) AS some_lanes", some); });
}

// Sizes are read first, so that only the payloads that fit the limit are read.
Load ParkedTable::load(std::span<const Lane> lanes, BatchLimits limits, std::int64_t max_event_bytes) {
  const std::size_t per_lane = std::max<std::size_t>(limits.events / lanes.size(), 1);
  const auto sizes = connection_.run({"? ORDER BY ordinal", select_sizes(lanes, per_lane + 1)});
  require_ascending(sizes, "ordinal");

  Load load;
  std::vector<Ordinal> chosen;
  std::unordered_map<Lane, std::size_t> seen(lanes.size());
  std::set<Lane> unfinished;
  std::size_t bytes = 0;
  for (const Row row : sizes.rows) {
    const Lane lane = row["lane"].number;
    if (++seen[lane] <= per_lane && bytes < limits.bytes) {
      chosen.push_back(row["ordinal"].number);
      const std::int64_t unread = row["oversize"].number;
      bytes += row["bytes"].number + (unread <= max_event_bytes ? unread : 0);
    } else {
      unfinished.insert(lane);
    }
  }
  load.unfinished.assign(unfinished.begin(), unfinished.end());
  if (chosen.empty()) return load;

  const auto found = connection_.run(
      {"SELECT ordinal, lane, state, attempts, ?, ? FROM {parked} WHERE ?", bounded_error_column(),
       record_columns(connection_, overlong::max_name_bytes(max_event_bytes), max_event_bytes),
       among(chosen)});
  if (found.rows.size() != chosen.size()) throw Error("parked events were changed by another relay");
  std::vector<std::pair<std::pair<Lane, Ordinal>, Row>> rows;
  rows.reserve(chosen.size());
  for (const Row row : found.rows) rows.emplace_back(lane_and_ordinal(row), row);
  std::ranges::sort(rows, {}, [](const auto& placed) { return placed.first; });
  load.batch.storage = found.storage;
  load.rows.reserve(rows.size());
  load.batch.events.reserve(rows.size());
  for (const auto& [place, row] : rows) {
    load.rows.push_back({place.second, place.first, state_named(row["state"].text),
                         static_cast<std::int32_t>(row["attempts"].number), row["last_error"].string()});
    Record& record = load.batch.events.emplace_back(Event{record_from(row)}).record;
    deferred_.apply(load.rows.back(), record);
    load.batch.bytes += record.bytes();
  }
  return load;
}

std::vector<Intent> ParkedTable::intents() {
  const auto applied_through = deferred_.take_applied_through();
  auto next = applied_through ? intents_after(*applied_through) : std::vector<Intent>{};
  // A newer request may name rows before the applied ones, and such a row must go first in a set-aside lane.
  const auto may_overtake = [](const Intent& intent) {
    return intent.lane < 0 && intent.lane != -intent.ordinal;
  };
  if (next.empty() || std::ranges::any_of(next, may_overtake))
    next = intents_after(std::numeric_limits<Ordinal>::min());
  deferred_.note_intents(next);
  return next;
}

std::vector<Intent> ParkedTable::intents_after(Ordinal after) {
  Statement is_waiting("? AND ordinal > ?", of_lease_, after);
  if (!deferred_.is_empty()) is_waiting.add(" AND NOT (action = 'retry' AND ?)", among(deferred_.ordinals()));
  const auto found = connection_.run({"SELECT ordinal, action FROM {intents} WHERE ? ORDER BY ordinal ?",
                                      is_waiting, connection_.page_limit(intents_per_call)});
  if (found.rows.empty()) return {};
  // A statement of its own reads the lanes, since it can scan a range where a join would look up each row.
  std::unordered_map<Ordinal, Lane> lanes(found.rows.size());
  const auto parked = connection_.run({"SELECT ordinal, lane FROM {parked} WHERE ?", among(found.numbers())});
  for (const Row row : parked.rows) lanes.emplace(row["ordinal"].number, row["lane"].number);

  std::vector<Intent> intents;
  for (const Row row : found.rows) {
    const Ordinal ordinal = row["ordinal"].number;
    // An intent that arrived after its row had left is cleared by discarding that row again.
    const auto lane = lanes.contains(ordinal) ? std::optional(lanes.at(ordinal)) : std::nullopt;
    const auto action =
        lane && row["action"].text == "retry" ? Intent::Action::retry : Intent::Action::discard;
    intents.push_back({ordinal, lane.value_or(-ordinal), action});
  }
  return intents;
}

std::map<Ordinal, std::string> ParkedTable::row_ids(const std::vector<Ordinal>& ordinals) {
  std::map<Ordinal, std::string> ids;
  in_chunks(ordinals, ordinals_per_statement, [&](auto chunk) {
    const auto found = connection_.run({"SELECT ordinal, row_id FROM {parked} WHERE ?", among(chunk)});
    for (const Row row : found.rows) ids[row["ordinal"].number] = row["row_id"].text;
  });
  return ids;
}

bool ParkedTable::is_repaired(Ordinal ordinal) { return was_repaired(connection_, among({&ordinal, 1})); }

void ParkedTable::insert(const std::vector<Commit::NewRow>& rows) {
  in_chunks(rows, rows_per_statement, [&](auto chunk) {
    connection_.run({R"(
        INSERT INTO {parked} (pipeline, shard, ordinal, lane, state, attempts, last_error, next_try_us, parked_us,
                              bytes, id, topic, event_key, payload, type, content_type, headers, created_us, seq,
                              row_id, oversize, resend, partition_number)
        VALUES ?)",
                     join(chunk, ", ", [&](const auto& row) {
                       return values_of(key_, row, connection_.stores_unicode());
                     })});
  });
}

void ParkedTable::update(const std::vector<Parked>& rows) {
  in_chunks(rows, rows_per_statement, [&](auto chunk) {
    const auto each = [&](auto value_of) -> Statement {
      const auto branch = [&](const Parked& row) {
        return Statement("WHEN ? THEN ?", row.ordinal, value_of(row));
      };
      return {"CASE ordinal ? END", join(chunk, " ", branch)};
    };
    std::vector<Ordinal> ordinals;
    for (const Parked& row : chunk) ordinals.push_back(row.ordinal);
    connection_.run({R"(
        UPDATE {parked} SET lane = ?, state = ?, attempts = ?, last_error = ?, next_try_us = {now} + ?
        WHERE ?)",
                     each([](const Parked& row) { return row.lane; }),
                     each([](const Parked& row) { return name_of(row.state); }),
                     each([](const Parked& row) { return row.attempts; }), each([&](const Parked& row) {
                       return storable_error(row.last_error, connection_.stores_unicode());
                     }),
                     each([](const Parked& row) { return row.next_try_in.count(); }), among(ordinals)});
  });
}

void ParkedTable::mark_retrying(std::span<const Ordinal> ordinals, const Statement& intents_to_clear) {
  connection_.run(
      {"UPDATE {parked} SET state = 'retrying', attempts = 0, next_try_us = 0, resend = {now} WHERE ?",
       among(ordinals)});
  // Only retries are cleared: a discard that has replaced the retry meanwhile stays.
  connection_.run(
      {"DELETE FROM {intents} WHERE ? AND action = 'retry' ?", among(ordinals), intents_to_clear});
}

void ParkedTable::change(const Commit& commit, bool may_defer) {
  const auto rewrites = deferred_.follow(commit, may_defer, Clock::now());
  in_chunks(rewrites.due, ordinals_per_statement, [&](auto chunk) {
    // A repair that raced the start of this term keeps its intent, and so gets a retry of its own.
    mark_retrying(chunk, {"AND ordinal NOT IN (SELECT ordinal FROM {repairs} WHERE ? AND applied_us IS NULL)",
                          among(chunk)});
  });
  update(commit.updated);
  in_chunks(commit.revived, ordinals_per_statement, [&](auto chunk) {
    if (!rewrites.defers_revived) mark_retrying(chunk, {});
    apply_repairs(connection_, among(chunk));
  });
}

std::vector<Ordinal> ParkedTable::ordinals_of(const std::string& key) {
  return connection_
      .run({"SELECT ordinal FROM {parked} WHERE ? AND event_key = ? ORDER BY ordinal DESC", of_lease_, key})
      .numbers();
}

void ParkedTable::note_discarded(const std::vector<Ordinal>& ordinals, SqlDrops& drops) {
  in_chunks(ordinals, ordinals_per_statement,
            [&](auto chunk) { drops.add_discarded(pipeline(), among(chunk)); });
}

void ParkedTable::remove(std::vector<Ordinal> ordinals) {
  std::ranges::sort(ordinals);
  in_chunks(ordinals, ordinals_per_statement, [&](auto chunk) {
    const Statement rows = among(chunk);
    connection_.run({"DELETE FROM {parked} WHERE ?", rows});
    connection_.run({"DELETE FROM {intents} WHERE ?", rows});
  });
}

}  // namespace outferry::sql

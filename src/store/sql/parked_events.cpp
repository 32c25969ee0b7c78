#include <algorithm>

#include "store/sql/lease_key.hpp"
#include "store/sql/parked_ranges.hpp"
#include "store/sql/parked_rows.hpp"
#include "store/sql/sql_store.hpp"

namespace outferry::sql {
namespace {

constexpr std::int64_t max_shown_name_bytes = 1 << 20;
constexpr std::int64_t max_searched_per_state = 100'000;
constexpr std::int64_t max_matches_per_state = 50;

// The action of the intent that waits for the row of `{parked} p`, or null.
Statement waiting_intent() {
  return R"((SELECT action FROM {intents} i
             WHERE i.pipeline = p.pipeline AND i.shard = p.shard AND i.ordinal = p.ordinal))";
}

// What follows a SELECT's columns to read a pipeline's rows in one state, by an index.
Statement oldest_first(const std::string& pipeline, ParkedState state) {
  return {"FROM {parked} WHERE state = ? AND pipeline = ? ORDER BY created_us", name_of(state), pipeline};
}

// A row states the size that its event was parked with. Content that is larger than both that and any
// repair is damaged.
std::int64_t max_shown_content_bytes(Row row) {
  return std::clamp(row["bytes"].number, Repairs::max_payload_bytes, 2 * largest_event_bytes);
}

class SqlParkedEvents final : public ParkedEvents {
 public:
  explicit SqlParkedEvents(Connection& connection) : connection_(connection) {}

  void visit(const ParkedFilter& filter, Content content, std::int64_t limit,
             const std::function<void(const ParkedEvent&)>& use) override {
    const auto found = connection_.run({R"(
        SELECT pipeline, shard, ordinal, state, attempts, ?, parked_us, bytes, ? AS intent, ?,
               CASE WHEN lane > 0 AND state <> 'held' THEN (
                 SELECT count(*) FROM {parked} h
                 WHERE h.pipeline = p.pipeline AND h.shard = p.shard AND h.lane = p.lane AND h.ordinal > p.ordinal
               ) ELSE 0 END AS held_behind
        FROM {parked} p WHERE ? ORDER BY pipeline, shard, ordinal LIMIT ?)",
                                        bounded_error_column(), waiting_intent(),
                                        record_columns(connection_, max_shown_name_bytes, std::nullopt),
                                        matching(filter), limit});
    for (const Row row : found.rows) {
      // Payloads can be large, so they are read one at a time.
      const Result whole = content == Content::omit
                               ? Result()
                               : connection_.run({"SELECT ? FROM {parked} WHERE ?",
                                                  record_columns(connection_, max_shown_name_bytes,
                                                                 max_shown_content_bytes(row)),
                                                  same_event_as(row)});
      if (content == Content::include && whole.rows.empty()) continue;
      use({.pipeline = row["pipeline"].text,
           .state = row["state"].text,
           .attempts = row["attempts"].number,
           .last_error = row["last_error"].text,
           .parked_at = row["parked_us"].time(),
           .held_behind = row["held_behind"].number,
           .intent = row["intent"].text,
           .record = record_from(whole.rows.empty() ? row : whole.rows[0])});
    }
  }

  std::int64_t count(const ParkedFilter& filter) override {
    return connection_.select_number({"SELECT count(*) FROM {parked} p WHERE ?", matching(filter)});
  }

  // The states are counted in the order in which events move, so that an event on its way is counted twice
  // rather than missed.
  ParkedTotals totals(const std::string& pipeline) override {
    ParkedTotals sums;
    for (const auto& [state, sum] : {std::pair(ParkedState::held, &sums.held),
                                     {ParkedState::retrying, &sums.retrying},
                                     {ParkedState::dead, &sums.dead}}) {
      const auto found =
          connection_.run({"SELECT count(*) AS events, min(created_us) AS oldest FROM (SELECT created_us ? "
                           "LIMIT ?) AS counted",
                           oldest_first(pipeline, state), Backlog::exact_up_to + 1});
      const Row row = found.rows[0];
      *sum = std::min(row["events"].number, Backlog::exact_up_to);
      sums.is_capped |= *sum < row["events"].number;
      if (state == ParkedState::retrying) sums.oldest_retrying = row["oldest"].maybe_time();
    }
    return sums;
  }

  ParkedMatches search(const std::string& pipeline, const std::string& text,
                       const std::vector<std::string>& preferred_ids) override {
    const auto name = [&](const char* column) {
      return bounded_name_column(connection_, column, max_shown_name_bytes);
    };
    ParkedMatches matches;
    for (const ParkedState state : {ParkedState::dead, ParkedState::retrying, ParkedState::held}) {
      const Statement rows = oldest_first(pipeline, state);
      const auto found =
          connection_.run({R"(
          SELECT * FROM (SELECT ?, ?, ?, created_us, attempts, ? ? LIMIT ?) AS oldest
          WHERE id = ? OR event_key = ? ORDER BY CASE WHEN id IN (?) THEN 0 ELSE 1 END, created_us LIMIT ?)",
                           name("id"), name("topic"), name("event_key"), bounded_error_column(), rows,
                           max_searched_per_state, text, text, list(preferred_ids), max_matches_per_state});
      for (const Row row : found.rows) {
        matches.events.push_back({row["id"].string(), row["topic"].string(), row["event_key"].maybe_string(),
                                  row["created_us"].time(), state, row["attempts"].number,
                                  row["last_error"].string()});
      }
      matches.is_complete &=
          !connection_.has_rows({"SELECT 1 ? LIMIT 1 OFFSET ?", rows, max_searched_per_state});
    }
    return matches;
  }

  std::set<std::pair<std::int64_t, std::string>> between(const std::string& pipeline, std::int64_t first_seq,
                                                         std::int64_t last_seq) override {
    const auto found = connection_.run({"SELECT seq, id FROM {parked} WHERE ? AND seq BETWEEN ? AND ?",
                                        LeaseKey::of_all_shards(pipeline), first_seq, last_seq});
    std::set<std::pair<std::int64_t, std::string>> events;
    for (const Row row : found.rows) events.emplace(row["seq"].number, row["id"].text);
    return events;
  }

  // Retries are written oldest first, which keeps a key's order, because the relay applies the first intents
  // while the last are being written. Discards are written newest first, so that no later event of the key is
  // sent, dies, and is discarded unseen.
  void add_intents(const ParkedFilter& filter, Intent::Action action) override {
    const bool discards = action == Intent::Action::discard;
    const Direction direction = discards ? Direction::newest_first : Direction::oldest_first;
    for_each_parked_range(connection_, matching(filter), direction, [&](const Statement& range) {
      // The CASE keeps the planner to the range's index.
      const Statement rows("FROM {parked} p WHERE ? AND CASE WHEN ? THEN 1 ELSE 0 END > 0", range,
                           matching(filter));
      // Retries are replaced before the insert. The relay clears only retries, so in this order no discard is
      // lost between the two statements.
      if (discards) {
        connection_.run(
            {"UPDATE {intents} SET action = 'discard' WHERE ? AND ordinal IN (SELECT p.ordinal ?)", range,
             rows});
      }
      connection_.run({R"(
          INSERT INTO {intents} (pipeline, shard, ordinal, action)
          SELECT p.pipeline, p.shard, p.ordinal, ? ? {or_nothing})",
                       discards ? "discard" : "retry", rows});
    });
  }

  std::int64_t count_intents(const std::string& pipeline) override {
    return connection_.select_number({"SELECT count(*) FROM {intents} WHERE pipeline = ?", pipeline});
  }

  std::int64_t count_discarding(const ParkedFilter& filter) override {
    return connection_.select_number(
        {"SELECT count(*) FROM {parked} p WHERE ? AND ? = 'discard'", matching(filter), waiting_intent()});
  }

 private:
  Connection& connection_;
};

}  // namespace

std::unique_ptr<ParkedEvents> make_parked_events(Connection& connection) {
  return std::make_unique<SqlParkedEvents>(connection);
}

}  // namespace outferry::sql

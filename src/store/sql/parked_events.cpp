#include <algorithm>
#include <limits>

#include "store/sql/lease_key.hpp"
#include "store/sql/parked_rows.hpp"
#include "store/sql/parked_scan.hpp"
#include "store/sql/sql_store.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::int64_t max_shown_name_bytes = 1 << 20;
constexpr std::int64_t max_searched_per_state = 100'000;
constexpr std::int64_t max_matches_per_state = 50;
constexpr std::size_t events_per_detailed_read = 50;
constexpr std::size_t events_per_write = 2048;
constexpr auto any_number = std::numeric_limits<std::int64_t>::max();

Statement rows_among(const ParkedSet::key_type& lease, std::span<const Ordinal> ordinals) {
  return {"pipeline = ? AND shard = ? AND ordinal IN (?)", lease.first, lease.second, list(ordinals)};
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

  std::optional<ParkedRef> visit(const ParkedFilter& filter, Content content, const ParkedPage& page,
                                 const std::function<void(const ParkedEvent&)>& use) override {
    ParkedSet events;
    std::int64_t taken = 0;
    ParkedRef last;
    scan_parked(connection_, filter, page.after, Detail::reference, page.limit + 1,
                [&](const ParkedEvent& event) {
                  if (++taken > page.limit) return false;
                  last = event.ref;
                  events[{last.pipeline, last.lease}].push_back(last.ordinal);
                  return true;
                });
    for (const auto& of_lease : events) {
      in_chunks(of_lease.second, events_per_detailed_read, [&](auto chunk) {
        visit_rows({"? AND CASE WHEN ? THEN 1 ELSE 0 END > 0", rows_among(of_lease.first, chunk),
                    matching(connection_, {.states = filter.states})},
                   content, use);
      });
    }
    return taken > page.limit ? std::optional(last) : std::nullopt;
  }

  void skim(const ParkedFilter& filter, const std::function<void(const ParkedEvent&)>& use) override {
    scan_parked(connection_, filter, std::nullopt, Detail::outline, any_number,
                [&](const ParkedEvent& event) {
                  use(event);
                  return true;
                });
  }

  ParkedSet select(const ParkedFilter& filter) override {
    ParkedSet events;
    scan_parked(connection_, filter, std::nullopt, Detail::reference, any_number,
                [&](const ParkedEvent& event) {
                  events[{event.ref.pipeline, event.ref.lease}].push_back(event.ref.ordinal);
                  return true;
                });
    return events;
  }

  std::int64_t count(const ParkedFilter& filter) override {
    if (is_decided_by_sql(filter))
      return connection_.select_number(
          {"SELECT count(*) FROM {parked} p WHERE ?", matching(connection_, filter)});
    std::int64_t events = 0;
    skim(filter, [&](const ParkedEvent& /*event*/) { ++events; });
    return events;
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
      const auto found = connection_.run({R"(
          SELECT * FROM (SELECT pipeline, shard, ordinal, ?, ?, ?, ?, created_us, attempts, ? ? LIMIT ?) AS oldest
          WHERE id = ? OR event_key = ? ORDER BY CASE WHEN id IN (?) THEN 0 ELSE 1 END, created_us LIMIT ?)",
                                          name("id"), name("topic"), name("type"), name("event_key"),
                                          bounded_error_column(), rows, max_searched_per_state, text, text,
                                          list(preferred_ids), max_matches_per_state});
      for (const Row row : found.rows) {
        matches.events.push_back({ref_of(row), row["id"].string(), row["topic"].string(),
                                  row["type"].string(), row["event_key"].maybe_string(),
                                  row["created_us"].time(), state, row["attempts"].number,
                                  restore_unicode(row["last_error"].text)});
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
  std::int64_t add_intents(const ParkedSet& events, const std::vector<ParkedState>& states,
                           Intent::Action action) override {
    const bool discards = action == Intent::Action::discard;
    std::int64_t queued = 0;
    for (const auto& of_lease : events) {
      auto ordinals = of_lease.second;
      if (discards) std::ranges::reverse(ordinals);
      in_chunks(ordinals, events_per_write, [&](auto chunk) {
        const Statement among = rows_among(of_lease.first, chunk);
        // The CASE keeps the planner to the primary key.
        const Statement rows("FROM {parked} p WHERE ? AND CASE WHEN ? THEN 1 ELSE 0 END > 0", among,
                             matching(connection_, {.states = states}));
        // Rows are counted first, because the relay may apply an intent as soon as it is written.
        queued += connection_.select_number({"SELECT count(*) ?", rows});
        // Retries are replaced before the insert. The relay clears only retries, so in this order no discard
        // is lost between the two statements.
        if (discards)
          connection_.run(
              {"UPDATE {intents} SET action = 'discard' WHERE ? AND ordinal IN (SELECT p.ordinal ?)", among,
               rows});
        connection_.run({R"(
            INSERT INTO {intents} (pipeline, shard, ordinal, action)
            SELECT p.pipeline, p.shard, p.ordinal, ? ? {or_nothing})",
                         discards ? "discard" : "retry", rows});
      });
    }
    return queued;
  }

  std::int64_t count_intents(const std::string& pipeline) override {
    return connection_.run_often({"SELECT count(*) FROM {intents} WHERE pipeline = ?", pipeline})
        .value()
        .number;
  }

  bool awaits_dead_letters(const std::string& pipeline) override {
    return connection_.has_rows(
        {"SELECT 1 FROM {parked} p WHERE ? LIMIT 1",
         matching(connection_, {.pipelines = {pipeline}, .awaits_dead_letter = true})});
  }

  // A dead row has no next try, so that column is set to -1 to say that this death has been reported. A relay
  // of any release overwrites the column when it retries the event.
  void note_dead_letters(const std::vector<Death>& sent) override {
    const auto is_same = [](const Death& death) {
      return Statement("(? AND next_try_us = ?)", is_event(death.ref), death.at_us);
    };
    in_chunks(sent, events_per_detailed_read, [&](auto chunk) {
      connection_.run({"UPDATE {parked} SET next_try_us = -1 WHERE ?", join(chunk, " OR ", is_same)});
    });
  }

 private:
  void visit_rows(const Statement& condition, Content content,
                  const std::function<void(const ParkedEvent&)>& use) {
    const auto found =
        connection_.run({R"(
        SELECT pipeline, shard, ordinal, state, attempts, ?, parked_us, next_try_us, bytes, ? AS intent, ?,
               CASE WHEN lane > 0 AND state <> 'held' THEN (
                 SELECT count(*) FROM {parked} h
                 WHERE h.pipeline = p.pipeline AND h.shard = p.shard AND h.lane = p.lane AND h.ordinal > p.ordinal
               ) ELSE 0 END AS held_behind
        FROM {parked} p WHERE ? ORDER BY ordinal)",
                         bounded_error_column(), waiting_intent(),
                         record_columns(connection_, max_shown_name_bytes, std::nullopt), condition});
    for (const Row row : found.rows) {
      // Payloads can be large, so they are read one at a time.
      const Result whole = content == Content::omit
                               ? Result()
                               : connection_.run({"SELECT ? FROM {parked} WHERE ?",
                                                  record_columns(connection_, max_shown_name_bytes,
                                                                 max_shown_content_bytes(row)),
                                                  same_event_as(row)});
      if (content == Content::include && whole.rows.empty()) continue;
      const auto error = restore_unicode(row["last_error"].text);
      use({.ref = ref_of(row),
           .state = row["state"].text,
           .attempts = row["attempts"].number,
           .last_error = error,
           .parked_at = row["parked_us"].time(),
           .next_try_us = row["next_try_us"].number,
           .held_behind = row["held_behind"].number,
           .intent = row["intent"].text,
           .record = record_from(whole.rows.empty() ? row : whole.rows[0])});
    }
  }

  Connection& connection_;
};

}  // namespace

std::unique_ptr<ParkedEvents> make_parked_events(Connection& connection) {
  return std::make_unique<SqlParkedEvents>(connection);
}

}  // namespace outferry::sql

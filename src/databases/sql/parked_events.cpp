#include "databases/sql/parked_events.hpp"

#include "databases/sql/parked_ranges.hpp"
#include "databases/sql/parked_table.hpp"

namespace outferry::sql {
namespace {

constexpr const char* intent_of_p =
    "(SELECT action FROM {intents} i WHERE i.pipeline = p.pipeline AND i.shard = p.shard AND i.ordinal = "
    "p.ordinal)";

}  // namespace

Statement matching(const ParkedFilter& filter) {
  Statement condition("1 = 1");
  if (filter.pipeline) condition.add(" AND p.pipeline = ?", *filter.pipeline);
  if (!filter.states.empty()) condition.add(" AND p.state IN (?)", join(filter.states, ", ", name_of));
  if (!filter.ids.empty()) condition.add(" AND p.id IN (?)", list(filter.ids));
  if (filter.key) condition.add(" AND p.event_key = ?", *filter.key);
  return condition;
}

void visit_parked(Connection& connection, const ParkedFilter& filter, Content content, std::int64_t limit,
                  const std::function<void(const ParkedEvent&)>& visit) {
  constexpr std::int64_t max_shown_name_bytes = 1 << 20;
  const auto found = connection.run(
      {"SELECT pipeline, shard, ordinal, state, attempts, substr(last_error, 1, 1000), parked_us, ?, "
       "CASE WHEN lane > 0 AND state <> 'held' THEN (SELECT count(*) FROM {parked} h WHERE h.pipeline = "
       "p.pipeline AND h.shard = p.shard AND h.lane = p.lane AND h.ordinal > p.ordinal) ELSE 0 END, "
       "? FROM {parked} p WHERE ? ORDER BY pipeline, shard, ordinal LIMIT ?",
       Statement(intent_of_p), bounded_record_columns(max_shown_name_bytes, false), matching(filter), limit});
  for (const Row row : found.rows) {
    ParkedEvent event{row[0].text,   row[3].text,   row[4].number, row[5].text,
                      row[6].time(), row[8].number, row[7].text};
    event.record = record_from(row.subspan(9));
    Result whole;
    if (content == Content::include) {
      whole = connection.run({"SELECT ? FROM {parked} WHERE pipeline = ? AND shard = ? AND ordinal = ?",
                              bounded_record_columns(max_shown_name_bytes, true), row[0].text, row[1].number,
                              row[2].number});
      if (whole.rows.empty()) continue;
      event.record = record_from(whole.rows[0]);
    }
    visit(event);
  }
}

std::int64_t count_parked(Connection& connection, const ParkedFilter& filter) {
  return connection.run({"SELECT count(*) FROM {parked} p WHERE ?", matching(filter)}).value().number;
}

std::int64_t count_discarding(Connection& connection, const ParkedFilter& filter) {
  const Statement count("SELECT count(*) FROM {parked} p WHERE ? AND ? = 'discard'", matching(filter),
                        Statement(intent_of_p));
  return connection.run(count).value().number;
}

// The relay applies the first intents while the last are being written. So retries start with the oldest
// event, which keeps a key's order. Discards start with the newest, or a later event of the key could be
// sent, die, and be discarded unseen.
void request(Connection& connection, const ParkedFilter& filter, Intent::Action action) {
  const bool discards = action == Intent::Action::discard;
  const Direction direction = discards ? Direction::newest_first : Direction::oldest_first;
  for_each_parked_range(connection, matching(filter), direction, [&](const Statement& range) {
    // The CASE keeps the planner to the range's index.
    const Statement rows("FROM {parked} p WHERE ? AND CASE WHEN ? THEN 1 ELSE 0 END > 0", range,
                         matching(filter));
    // Replacing comes first: the relay clears only retries, so no discard is lost between the two statements.
    if (discards) {
      connection.run({"UPDATE {intents} SET action = 'discard' WHERE ? AND ordinal IN (SELECT p.ordinal ?)",
                      range, rows});
    }
    connection.run(
        {"INSERT INTO {intents} (pipeline, shard, ordinal, action) SELECT p.pipeline, p.shard, p.ordinal, ? "
         "? {or_nothing}",
         discards ? "discard" : "retry", rows});
  });
}

}  // namespace outferry::sql

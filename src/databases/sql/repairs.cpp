#include "databases/sql/repairs.hpp"

#include "support/error.hpp"

namespace outferry::sql {
namespace {

// The row's first columns are the pipeline, the shard and the ordinal.
Statement place_of(Row row) {
  return {"pipeline = ? AND shard = ? AND ordinal = ?", row[0].text, row[1].number, row[2].number};
}

}  // namespace

void request_repair(Connection& connection, const ParkedFilter& filter, std::string_view payload) {
  transaction(connection, [&] {
    const auto found = connection.run(
        {"SELECT pipeline, shard, ordinal, id, last_error FROM {parked} p WHERE ?", matching(filter)});
    if (found.rows.size() != 1)
      throw Error("the event is no longer dead; `outferry dead list` shows those that are");
    const Row event = found.rows[0];
    // A retry that was already waiting could be taken by a relay that does not see the repair yet.
    connection.run({"DELETE FROM {intents} WHERE ? AND action = 'retry'", place_of(event)});
    const auto retry = connection.run(
        {"INSERT INTO {intents} (pipeline, shard, ordinal, action) VALUES (?, ?, ?, 'retry') {or_nothing}",
         event[0].text, event[1].number, event[2].number});
    if (retry.changed != 1) throw Error("the event is already being discarded; nothing was changed");
    connection.run({"DELETE FROM {repairs} WHERE ? AND applied_us IS NULL", place_of(event)});
    connection.run(
        {"INSERT INTO {repairs} (pipeline, shard, ordinal, requested_us, id, error, new_payload) "
         "VALUES (?, ?, ?, {now}, ?, ?, ?)",
         event[0].text, event[1].number, event[2].number, event[3].text, event[4].text, Blob{payload}});
  });
}

void apply_repairs(Connection& connection, const Statement& rows) {
  const auto waiting = connection.run(
      {"SELECT pipeline, shard, ordinal, id FROM {repairs} WHERE ? AND applied_us IS NULL", rows});
  for (const Row row : waiting.rows) {
    const Statement event("? AND id = ?", place_of(row), row[3].text);
    const Statement repair("? AND applied_us IS NULL", event);
    const Statement payload("(SELECT new_payload FROM {repairs} WHERE ?)", repair);
    connection.run(
        {"UPDATE {repairs} SET old_payload = (SELECT payload FROM {parked} WHERE ?) WHERE ?", event, repair});
    const auto replaced = connection.run(
        {"UPDATE {parked} SET bytes = bytes - coalesce(length(payload), 0) + length(?), payload = ? WHERE ?",
         payload, payload, event});
    if (replaced.changed == 1) connection.run({"UPDATE {repairs} SET applied_us = {now} WHERE ?", repair});
  }
}

void visit_repairs(Connection& connection, const ParkedFilter& filter, std::int64_t limit,
                   const std::function<void(const Repair&)>& visit) {
  Statement chosen =
      filter.ids.empty()
          ? Statement("(pipeline, id) IN (SELECT p.pipeline, p.id FROM {parked} p WHERE ?)", matching(filter))
          : Statement("id IN (?)", list(filter.ids));
  if (filter.pipeline) chosen.add(" AND pipeline = ?", *filter.pipeline);
  const auto found = connection.run(
      {"SELECT pipeline, shard, ordinal, requested_us FROM {repairs} WHERE ? ORDER BY requested_us LIMIT ?",
       chosen, limit});
  // One at a time, because payloads can be large.
  for (const Row key : found.rows) {
    const auto whole = connection.run(
        {"SELECT id, error, applied_us, old_payload, new_payload FROM {repairs} WHERE ? AND requested_us = ?",
         place_of(key), key[3].number});
    for (const Row row : whole.rows) {
      visit({key[0].text, row[0].text, row[1].text, key[3].time(), row[2].maybe_time(), row[3].maybe_text(),
             row[4].text});
    }
  }
}

}  // namespace outferry::sql

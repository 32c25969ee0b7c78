#include "store/sql/repairs.hpp"

#include "store/sql/parked_rows.hpp"
#include "store/sql/sql_store.hpp"

namespace outferry::sql {
namespace {

// A condition for a stored repair with a part that is larger than outferry stores.
Statement is_damaged_repair(const Connection& connection) {
  const auto is_over = [&](const char* column, std::int64_t limit) {
    return Statement("? > ?", connection.size_of("repairs", column), literal(limit));
  };
  return {"(? OR ? OR ? OR ?)", is_over("new_payload", Repairs::max_payload_bytes),
          is_over("old_payload", 2 * largest_event_bytes), is_over("id", usual_value_bytes),
          is_over("error", usual_value_bytes)};
}

void require_whole_repairs(Connection& connection, const Statement& rows) {
  if (!connection.has_rows({"SELECT 1 FROM {repairs} WHERE ? AND ?", rows, is_damaged_repair(connection)}))
    return;
  throw ConfigError(
      "a stored repair is over the size limit, and so damaged; repair its event again, or discard it");
}

class SqlRepairs final : public Repairs {
 public:
  explicit SqlRepairs(Connection& connection) : connection_(connection) {}

  void add(const ParkedFilter& filter, std::string_view payload) override {
    transaction(connection_, [&] {
      const auto found = connection_.run({"SELECT pipeline, shard, ordinal, id, ? FROM {parked} p WHERE ?",
                                          bounded_error_column(), matching(filter)});
      if (found.rows.size() != 1)
        throw Error("the event is no longer dead; `outferry dead list` shows those that are");
      const Row event = found.rows[0];
      const Statement key("?, ?, ?", event["pipeline"].text, event["shard"].number, event["ordinal"].number);
      // A waiting retry is replaced, since a relay that does not see the repair yet could apply it.
      connection_.run({"DELETE FROM {intents} WHERE ? AND action = 'retry'", same_event_as(event)});
      const Statement retry(
          "INSERT INTO {intents} (pipeline, shard, ordinal, action) VALUES (?, 'retry') {or_nothing}", key);
      if (connection_.run(retry).changed != 1)
        throw Error("the event is already being discarded; nothing was changed");
      connection_.run({"DELETE FROM {repairs} WHERE ? AND applied_us IS NULL", same_event_as(event)});
      connection_.run({R"(
          INSERT INTO {repairs} (pipeline, shard, ordinal, requested_us, id, error, new_payload)
          VALUES (?, {now}, ?, ?, ?))",
                       key, event["id"].text, event["last_error"].text, Blob{payload}});
    });
  }

  void visit(const ParkedFilter& filter, std::int64_t limit,
             const std::function<void(const Repair&)>& use) override {
    Statement chosen = filter.ids.empty()
                           ? Statement("(pipeline, id) IN (SELECT p.pipeline, p.id FROM {parked} p WHERE ?)",
                                       matching(filter))
                           : Statement("id IN (?)", list(filter.ids));
    if (filter.pipeline) chosen.add(" AND pipeline = ?", *filter.pipeline);
    const auto found = connection_.run(
        {"SELECT pipeline, shard, ordinal, requested_us FROM {repairs} WHERE ? ORDER BY requested_us LIMIT ?",
         chosen, limit});
    // Payloads can be large, so they are read one at a time.
    for (const Row key : found.rows) {
      const Statement repair("? AND requested_us = ?", same_event_as(key), key["requested_us"].number);
      require_whole_repairs(connection_, repair);
      connection_.allow_values_up_to(2 * largest_event_bytes);
      const auto whole = connection_.run(
          {"SELECT id, error, applied_us, old_payload, new_payload FROM {repairs} WHERE ?", repair});
      for (const Row row : whole.rows) {
        use({key["pipeline"].text, row["id"].text, row["error"].text, key["requested_us"].time(),
             row["applied_us"].maybe_time(), row["old_payload"].maybe_text(), row["new_payload"].text});
      }
    }
  }

 private:
  Connection& connection_;
};

}  // namespace

std::unique_ptr<Repairs> make_repairs(Connection& connection) {
  return std::make_unique<SqlRepairs>(connection);
}

void apply_repairs(Connection& connection, const Statement& rows) {
  require_whole_repairs(connection, {"? AND applied_us IS NULL", rows});
  const auto waiting = connection.run(
      {"SELECT pipeline, shard, ordinal, id FROM {repairs} WHERE ? AND applied_us IS NULL", rows});
  for (const Row row : waiting.rows) {
    const Statement event("? AND id = ?", same_event_as(row), row["id"].text);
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

bool was_repaired(Connection& connection, const Statement& row) {
  return connection.has_rows({"SELECT 1 FROM {repairs} WHERE ? AND applied_us IS NOT NULL", row});
}

}  // namespace outferry::sql

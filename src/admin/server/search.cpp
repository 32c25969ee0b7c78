#include "admin/server/search.hpp"

#include <algorithm>
#include <limits>

#include "databases/sql/shards.hpp"
#include "routing/router.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::admin {
namespace {

constexpr std::int64_t max_outbox_rows = 1'000'000;
constexpr std::int64_t max_parked_rows = 100'000;  // of each state
constexpr std::int64_t max_matches = 50;
constexpr std::size_t number_column = 5;  // after those of a SearchView

// Every query here starts with the columns id, topic, key and the time of creation.
Sighting sighting_of(sql::Row row, std::string place) {
  const sql::Cell& created = row[3];
  const bool is_number = !created.is_null && created.text.empty();
  return {row[0].string(), row[1].string(), row[2].is_null ? std::nullopt : std::optional(row[2].string()),
          is_number ? rfc3339(created.time()) : created.string(), std::move(place)};
}

bool is_filtered_out(const Pipeline& pipeline, const Record& record) {
  Batch batch;
  batch.events.push_back({record});
  Router(pipeline.route, pipeline.destination->traits(), "", pipeline.max_event_bytes).route(batch);
  return batch.events[0].skipped;
}

// The rows that match in one stretch of the table, and where the next stretch begins.
struct Stretch {
  sql::Result matches;
  std::optional<std::int64_t> next_cursor;
};

// The cursor is the number below which to go on.
Stretch newest_first(sql::Connection& connection, const SearchView& view, const sql::Statement& rows,
                     const sql::Statement& matches, std::optional<std::int64_t> cursor) {
  const auto before = cursor.value_or(std::numeric_limits<std::int64_t>::max());
  const auto edge = connection.run({"SELECT ? FROM ? WHERE ? < ? ORDER BY 1 DESC LIMIT 2 OFFSET ?",
                                    view.number, view.table, view.number, before, max_outbox_rows - 1});
  Stretch stretch;
  if (edge.rows.size() == 2) stretch.next_cursor = edge.value().number;
  stretch.matches = connection.run(
      {"SELECT * FROM (?) AS r WHERE number >= ? AND number < ? AND ? ORDER BY number DESC LIMIT ?", rows,
       stretch.next_cursor.value_or(std::numeric_limits<std::int64_t>::min()), before, matches, max_matches});
  const auto& found = stretch.matches.rows;
  if (std::ssize(found) == max_matches) stretch.next_cursor = found.back()[number_column].number;
  return stretch;
}

// For a table with no index to follow. The cursor is how many rows to skip.
Stretch as_stored(sql::Connection& connection, const SearchView& view, const sql::Statement& rows,
                  const sql::Statement& matches, std::optional<std::int64_t> cursor) {
  const auto skipped =
      std::min(cursor.value_or(0), std::numeric_limits<std::int64_t>::max() - max_outbox_rows);
  Stretch stretch{connection.run({"SELECT * FROM (? LIMIT ? OFFSET ?) AS r WHERE ? LIMIT ?", rows,
                                  max_outbox_rows, skipped, matches, max_matches})};
  const auto next = skipped + max_outbox_rows;
  if (!connection.run({"SELECT 1 FROM ? LIMIT 1 OFFSET ?", view.table, next}).rows.empty()) {
    stretch.next_cursor = next;
  }
  return stretch;
}

SearchResult search_outbox(sql::Connection& connection, const Pipeline& pipeline, const std::string& text,
                           std::optional<std::int64_t> cursor) {
  const Source& source = *pipeline.source;
  const auto view = source.search_view(connection, pipeline.name);
  if (!view) return {.is_complete = false};
  const auto positions = sql::shard_positions(connection, pipeline.name, source);
  if (positions.empty()) throw Error("the pipeline is not in the database yet");

  sql::Statement rows("SELECT ?, ? AS number", view->columns, view->number.value_or("0"));
  for (std::size_t shard = 0; shard < positions.size(); ++shard) {
    rows.add(", CASE WHEN ? THEN 1 ELSE 0 END AS ?", view->passed.value_or(source.passed(positions[shard])),
             sql::Raw{fmt::format("passed_by_{}", shard)});
  }
  rows.add(" FROM ?", view->table);
  const sql::Statement matches("(id = ? OR event_key = ?)", text, text);
  const Stretch stretch = (view->number ? newest_first : as_stored)(connection, *view, rows, matches, cursor);

  SearchResult result{.is_complete = !stretch.next_cursor && std::ssize(stretch.matches.rows) < max_matches,
                      .next_cursor = stretch.next_cursor};
  for (const sql::Row row : stretch.matches.rows) {
    const Record record{
        .id = row[0].text, .topic = row[1].text, .key = row[2].maybe_text(), .type = row[4].text};
    const bool is_passed =
        row[number_column + 1 + Share::shard_of(record, std::ssize(positions))].number != 0;
    const char* place = is_passed ? "passed" : "pending";
    result.events.push_back(sighting_of(row, is_filtered_out(pipeline, record) ? "filtered" : place));
  }
  return result;
}

// The events that the outbox showed go first, so that none of them is missed and taken for delivered.
SearchResult search_parked(sql::Connection& connection, const std::string& pipeline, const std::string& text,
                           const std::vector<Sighting>& in_outbox) {
  std::vector<std::string> ids{text};
  for (const Sighting& event : in_outbox) ids.push_back(event.id);
  SearchResult result;
  for (const char* state : {"dead", "retrying", "held"}) {
    const sql::Statement oldest_first("FROM {parked} WHERE state = ? AND pipeline = ? ORDER BY created_us",
                                      state, pipeline);
    const auto found = connection.run(
        {"SELECT * FROM (SELECT id, topic, event_key, created_us, attempts, last_error ? LIMIT ?) AS oldest "
         "WHERE id = ? OR event_key = ? ORDER BY CASE WHEN id IN (?) THEN 0 ELSE 1 END, created_us LIMIT ?",
         oldest_first, max_parked_rows, text, text, sql::list(ids), max_matches});
    for (const sql::Row row : found.rows) {
      Sighting& event = result.events.emplace_back(sighting_of(row, state));
      event.attempts = row[4].number;
      event.last_error = row[5].text;
    }
    result.is_complete &=
        connection.run({"SELECT 1 ? LIMIT 1 OFFSET ?", oldest_first, max_parked_rows}).rows.empty();
  }
  return result;
}

}  // namespace

// In the order in which events move: one that a position had passed and that is not parked afterwards is
// done.
SearchResult search_events(sql::Connection& connection, const Pipeline& pipeline, const std::string& text,
                           std::optional<std::int64_t> cursor) {
  SearchResult outbox = search_outbox(connection, pipeline, text, cursor);
  SearchResult result = search_parked(connection, pipeline.name, text, outbox.events);
  std::erase_if(outbox.events, [&](const Sighting& event) {
    return std::ranges::count(result.events, event.id, &Sighting::id) > 0;
  });
  for (Sighting& event : outbox.events) {
    if (event.place == "passed" && !result.is_complete) event.place = "unknown";
    result.events.push_back(std::move(event));
  }
  result.is_complete &= outbox.is_complete;
  result.next_cursor = outbox.next_cursor;
  return result;
}

}  // namespace outferry::admin

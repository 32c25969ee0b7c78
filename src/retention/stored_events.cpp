#include "retention/stored_events.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "databases/sql/odd_answer.hpp"
#include "support/error.hpp"

namespace outferry::retention {

const EventTable& require_event_table(const Database& database) {
  if (const EventTable* table = database.event_table()) return *table;
  throw ConfigError("events in {} can be neither pruned nor replayed", database.describe());
}

sql::Statement among(std::span<const std::int64_t> seqs) {
  const bool is_rising = std::ranges::adjacent_find(seqs, std::greater_equal()) == seqs.end();
  if (is_rising && seqs.back() - seqs.front() + 1 == std::ssize(seqs)) {
    return {"seq BETWEEN ? AND ?", seqs.front(), seqs.back()};
  }
  return {"seq IN (?)", sql::Raw{fmt::to_string(fmt::join(seqs, ","))}};
}

sql::Statement outline_columns(const EventTable& table) {
  return {R"(seq, id, topic, "key", type, content_type, ?, ?)", table.created(), table.content_bytes()};
}

Record outline_from(sql::Row row) {
  return {.id = row[1].text,
          .topic = row[2].text,
          .key = row[3].maybe_text(),
          .type = row[4].text,
          .content_type = row[5].text,
          .created_at = Timestamp(Duration(row[6].number)),
          .seq = row[0].number,
          .oversize = row[7].number};
}

Batch read_events(sql::Connection& connection, const EventTable& table, const sql::Statement& from,
                  std::span<const std::int64_t> seqs, std::int64_t max_event_bytes) {
  const sql::Statement fits("? <= ?", table.content_bytes(), max_event_bytes);
  const auto found = connection.run(
      {"SELECT ?, CASE WHEN ? THEN ? END, CASE WHEN ? THEN headers END FROM ? WHERE ? ORDER BY seq",
       outline_columns(table), fits, table.payload(), fits, from, among(seqs)});
  sql::require_ascending(found, 0);
  Batch batch;
  batch.storage = found.storage;
  batch.events.reserve(found.rows.size());
  for (const sql::Row row : found.rows) {
    Record record = outline_from(row);
    if (record.oversize <= max_event_bytes) {
      record.oversize = 0;
      record.payload = row[outline_width].maybe_text();
      record.headers = row[outline_width + 1].text;
    }
    batch.bytes += record.bytes() + row.size_bytes();
    batch.events.push_back({record});
  }
  return batch;
}

}  // namespace outferry::retention

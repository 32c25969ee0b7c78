#include "sources/sql/search.hpp"

#include <algorithm>
#include <limits>

#include "core/shard.hpp"
#include "support/units.hpp"

namespace outferry::sql {
namespace {

constexpr std::int64_t rows_per_search = 1'000'000;
constexpr std::int64_t max_matches = 50;
constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

std::string passed_column(std::size_t shard) { return "passed_by_" + std::to_string(shard); }

// The rows that match in one part of the table, and where the next part begins.
struct Matches {
  Result found;
  std::optional<std::int64_t> next_cursor;
};

// Searches the rows whose number is below the cursor, newest first.
Matches newest_first(Connection& connection, const SearchView& view, const Statement& rows,
                     const Statement& is_match, std::optional<std::int64_t> cursor) {
  const auto before = cursor.value_or(highest);
  const auto edge = connection.run({"SELECT ? FROM ? WHERE ? < ? ORDER BY 1 DESC LIMIT 2 OFFSET ?",
                                    view.number, view.table, view.number, before, rows_per_search - 1});
  Matches matches;
  if (edge.rows.size() == 2) matches.next_cursor = edge.value().number;
  matches.found = connection.run(
      {"SELECT * FROM (?) AS r WHERE number >= ? AND number < ? AND ? ORDER BY number DESC LIMIT ?", rows,
       matches.next_cursor.value_or(std::numeric_limits<std::int64_t>::min()), before, is_match,
       max_matches});
  if (std::ssize(matches.found.rows) == max_matches)
    matches.next_cursor = matches.found.rows.back()["number"].number;
  return matches;
}

// Searches a table that has no index to follow, in its stored order. The cursor is how many rows to skip.
Matches as_stored(Connection& connection, const SearchView& view, const Statement& rows,
                  const Statement& is_match, std::optional<std::int64_t> cursor) {
  const auto skipped = std::min(cursor.value_or(0), highest - rows_per_search);
  Matches matches{connection.run({"SELECT * FROM (? LIMIT ? OFFSET ?) AS r WHERE ? LIMIT ?", rows,
                                  rows_per_search, skipped, is_match, max_matches})};
  const auto next = skipped + rows_per_search;
  if (connection.has_rows({"SELECT 1 FROM ? LIMIT 1 OFFSET ?", view.table, next})) matches.next_cursor = next;
  return matches;
}

// A database gives a time either as a number or as its own text.
std::string time_as_text(const Cell& time) {
  return !time.is_null && time.text.empty() ? rfc3339(time.time()) : time.string();
}

}  // namespace

Statement passed_columns(const std::vector<Statement>& is_passed) {
  Statement columns;
  for (std::size_t shard = 0; shard < is_passed.size(); ++shard) {
    columns.add(", CASE WHEN ? THEN 1 ELSE 0 END AS ?", is_passed[shard], Raw{passed_column(shard)});
  }
  return columns;
}

bool is_passed_by_its_shard(Row row, const Record& record, std::size_t shards) {
  return row[passed_column(ShardFilter::shard_of(record, static_cast<std::int64_t>(shards)))].is_true();
}

SearchPage search_table(Connection& connection, const SearchView& view, const EventQuery& query) {
  const Statement rows("SELECT ?, ? AS number, CASE WHEN ? THEN 1 ELSE 0 END AS is_set_aside ? FROM ?",
                       view.columns, view.number.value_or("0"), view.is_set_aside,
                       passed_columns(view.is_passed), view.table);
  const Statement is_match("(id = ? OR event_key = ?)", query.text, query.text);
  const auto [found, next_cursor] =
      (view.number ? newest_first : as_stored)(connection, view, rows, is_match, query.cursor);

  SearchPage page{.is_complete = !next_cursor && std::ssize(found.rows) < max_matches,
                  .next_cursor = next_cursor};
  for (const Row row : found.rows) {
    const Record names{.id = row["id"].text, .key = row["event_key"].maybe_text()};
    page.events.push_back({row["id"].string(), row["topic"].string(), row["event_key"].maybe_string(),
                           row["type"].string(), time_as_text(row["created_at"]),
                           is_passed_by_its_shard(row, names, view.is_passed.size()), row["number"].number,
                           row["is_set_aside"].is_true()});
  }
  return page;
}

}  // namespace outferry::sql

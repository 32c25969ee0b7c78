#include "replay/history.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "databases/sql/odd_answer.hpp"
#include "retention/stored_events.hpp"
#include "routing/share.hpp"

namespace outferry::replay {
namespace {

// A statement looks at no more rows than this, however few of them match.
constexpr std::int64_t seqs_per_page = 100'000;
constexpr std::size_t max_ids_in_statement = 500;

// Only narrows the search. Filter::selects() has the last word.
sql::Statement narrowing(const Filter& filter, const EventTable& table) {
  sql::Statement condition;
  if (filter.since) condition.add(" AND NOT (?)", table.created_before(*filter.since));
  if (filter.until) condition.add(" AND ?", table.created_before(*filter.until));
  if (filter.key) condition.add(" AND ? = ?", table.as_text(R"("key")"), *filter.key);
  const auto is_pattern = [](const std::string& topic) {
    return topic.find_first_of("*?[\\") != std::string::npos;
  };
  if (!filter.topics.empty() && std::ranges::none_of(filter.topics, is_pattern)) {
    condition.add(" AND ? IN (?)", table.as_text("topic"), sql::list(filter.topics));
  }
  if (!filter.ids.empty() && filter.ids.size() <= max_ids_in_statement) {
    condition.add(" AND ? IN (?)", table.as_text("id"), sql::list(filter.ids));
  }
  return condition;
}

// Outlines come first, so that only the payloads that are selected and fit the limit are read.
class TableHistory final : public History {
 public:
  TableHistory(const Scope& scope, sql::Connection& connection)
      : scope_(scope),
        connection_(connection),
        table_(retention::require_event_table(scope.database)),
        from_(scope.request.archive.is_table() ? "{archive}" : "{events}") {
    for (const auto& position : scope.request.positions) {
      passed_.add(", CASE WHEN ? THEN 1 ELSE 0 END", scope.source.passed(position));
    }
  }

  Page read(std::int64_t after, BatchLimits limits, std::int64_t max_event_bytes) override {
    Page page = outline(after, limits);
    std::vector<std::int64_t> seqs;
    for (const Event& event : page.batch.events) {
      if (seqs.empty() || seqs.back() != event.record.seq) seqs.push_back(event.record.seq);
    }
    if (!seqs.empty()) page.batch = retention::read_events(connection_, table_, from_, seqs, max_event_bytes);
    return page;
  }

  Page skim(std::int64_t after) override {
    return outline(after, {5000, std::numeric_limits<std::size_t>::max()});
  }

 private:
  Page outline(std::int64_t after, BatchLimits limits) {
    const Request& request = scope_.request;
    const auto next = connection_.run({"SELECT min(seq) FROM ? WHERE seq > ?", from_, after});
    if (next.value().is_null || next.value().number > request.last_seq)
      return {.reached = after, .is_last = true};

    Page page{.reached = std::min(next.value().number + seqs_per_page, request.last_seq)};
    const auto found = connection_.run({"SELECT ? ? FROM ? WHERE seq > ? AND seq <= ? ? ORDER BY seq LIMIT ?",
                                        retention::outline_columns(table_), passed_, from_, after,
                                        page.reached, narrowing(request.filter, table_), limits.events});
    sql::require_ascending(found, 0);
    page.batch.storage = found.storage;
    if (found.rows.size() == limits.events) page.reached = found.rows.back()[0].number;
    std::size_t bytes = 0;
    for (const sql::Row row : found.rows) {
      const Record record = retention::outline_from(row);
      if (!request.filter.selects(record) || !was_passed(record, row.subspan(retention::outline_width)))
        continue;
      page.batch.events.push_back({record});
      bytes += record.bytes() + record.oversize;
      if (bytes < limits.bytes) continue;
      page.reached = record.seq;
      break;
    }
    leave_out_parked(page, connection_, scope_.pipeline);
    return page;
  }

  static bool was_passed(const Record& record, sql::Row by_shard) {
    return by_shard.empty() || by_shard[Share::shard_of(record, std::ssize(by_shard))].number != 0;
  }

  Scope scope_;
  sql::Connection& connection_;
  const EventTable& table_;
  sql::Statement from_;
  sql::Statement passed_;  // a column for each shard
};

}  // namespace

std::unique_ptr<History> open_history(const Scope& scope, sql::Connection& connection) {
  if (scope.request.archive.is_path()) return open_archive_history(scope, connection);
  return std::make_unique<TableHistory>(scope, connection);
}

// Sending one would be its first delivery, ahead of the dead event that it waits for.
void leave_out_parked(Page& page, sql::Connection& connection, const std::string& pipeline) {
  auto& events = page.batch.events;
  if (events.empty()) return;
  const auto found = connection.run(
      {"SELECT seq, id FROM {parked} WHERE pipeline = ? AND shard >= 0 AND seq BETWEEN ? AND ?", pipeline,
       events.front().record.seq, events.back().record.seq});
  std::set<std::pair<std::int64_t, std::string_view>> parked;
  for (const sql::Row row : found.rows) parked.emplace(row[0].number, row[1].text);
  page.parked = static_cast<std::int64_t>(std::erase_if(events, [&](const Event& event) {
    return parked.contains({event.record.seq, event.record.id});
  }));
}

Census take_census(const Scope& scope, sql::Connection& connection) {
  const auto history = open_history(scope, connection);
  Census census;
  for (Page page{.reached = scope.request.first_seq - 1}; !page.is_last;) {
    page = history->skim(page.reached);
    census.parked += page.parked;
    if (page.batch.events.empty()) continue;
    if (census.events == 0) census.first_seq = page.batch.events.front().record.seq;
    census.last_seq = page.batch.events.back().record.seq;
    census.events += std::ssize(page.batch.events);
  }
  return census;
}

}  // namespace outferry::replay

#include "store/sql/drops.hpp"

#include <algorithm>
#include <vector>

namespace outferry::sql {

std::optional<std::string> SqlDrops::why_unreadable() {
  return hooks_.find_table_remedy(connection_, "drops", {"SELECT"});
}

// MySQL's form of {or_nothing} needs UPDATE.
std::optional<std::string> SqlDrops::why_unwritable() {
  return hooks_.find_table_remedy(connection_, "drops", {"SELECT", "INSERT", "UPDATE", "DELETE"});
}

void SqlDrops::add_skipped(const std::string& pipeline, const history::SeqRanges& events) {
  constexpr std::size_t ranges_per_statement = 500;
  forget_pruned(pipeline);
  std::vector<Statement> values;
  for (const auto& [first, last] : events) values.emplace_back("(?, ?, ?, 'skipped')", pipeline, last, first);
  in_chunks(values, ranges_per_statement, [&](auto chunk) {
    connection_.run(
        {"INSERT INTO {drops} (pipeline, last_seq, first_seq, reason) VALUES ? {or_nothing}", list(chunk)});
  });
}

void SqlDrops::add_discarded(const std::string& pipeline, const Statement& rows) {
  forget_pruned(pipeline);
  const auto seqs = connection_.run({"SELECT seq FROM {parked} WHERE ? AND seq > 0", rows}).numbers();
  if (seqs.empty()) return;
  const auto row_of = [&](std::int64_t seq) {
    return Statement("(?, ?, ?, 'discarded')", pipeline, seq, seq);
  };
  connection_.run({"INSERT INTO {drops} (pipeline, last_seq, first_seq, reason) VALUES ? {or_nothing}",
                   join(seqs, ", ", row_of)});
}

std::optional<std::string> SqlDrops::find(const std::string& pipeline, std::int64_t seq) {
  const auto next = connection_.run(
      {"SELECT first_seq, reason FROM {drops} WHERE pipeline = ? AND last_seq >= ? ORDER BY last_seq LIMIT 1",
       pipeline, seq});
  if (next.rows.empty() || next.rows[0]["first_seq"].number > seq) return std::nullopt;
  return next.rows[0]["reason"].text == "skipped" ? "skipped" : "discarded";
}

// Forgets more rows than one call adds, so the table cannot outgrow the outbox, yet no statement is long.
void SqlDrops::forget_pruned(const std::string& pipeline) {
  constexpr std::int64_t rows_per_call = 10'000;
  const auto pruned = connection_.run({R"(
      SELECT last_seq FROM {drops} WHERE pipeline = ? AND last_seq < (SELECT min(seq) FROM {events})
      ORDER BY last_seq LIMIT ?)",
                                       pipeline, rows_per_call});
  if (pruned.rows.empty()) return;
  connection_.run({"DELETE FROM {drops} WHERE pipeline = ? AND last_seq <= ?", pipeline,
                   pruned.rows.back().value().number});
}

}  // namespace outferry::sql

#include "databases/mysql/numbering.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "sources/managed/bookmark.hpp"
#include "sql/odd_answer.hpp"

namespace outferry::mysql {
namespace {

constexpr std::int64_t rows_per_call = 2048;

sql::Result search(sql::Connection& connection, const std::string& condition) {
  // Selecting the key makes the server test the condition within the index. It would otherwise walk past the
  // end of a range, up to the next committed row.
  const bool is_whole = condition.empty();
  return connection.run({R"(
      SELECT o.last_commit_order AS last_order, fresh.seq AS seq, fresh.key_hash AS key_hash FROM {outbox} o
      LEFT JOIN (SELECT seq, ? AS key_hash FROM {events} FORCE INDEX (outferry_events_order)
                 WHERE commit_order IS NULL AND (?) ORDER BY seq LIMIT ?) fresh ON TRUE
      WHERE o.only_row = 1 ORDER BY fresh.seq)",
                         sql::Raw{is_whole ? "0" : "CRC32(`key`)"}, sql::Raw{is_whole ? "TRUE" : condition},
                         rows_per_call});
}

// Empty if some of the uncommitted rows have been committed, or may have been and must come first.
std::optional<sql::Result> search_around(sql::Connection& connection, UncommittedRows& uncommitted) {
  const Instant started = Clock::now();
  auto found = search(connection, uncommitted.next_condition());
  const auto took = std::chrono::duration_cast<Duration>(Clock::now() - started);
  std::vector<std::uint32_t> key_hashes;
  for (const sql::Row row : found.rows) {
    if (!row["seq"].is_null && uncommitted.contains(row["seq"].number)) return std::nullopt;
    if (!row["key_hash"].is_null) key_hashes.push_back(static_cast<std::uint32_t>(row["key_hash"].number));
  }
  if (uncommitted.may_precede(connection, std::move(key_hashes))) return std::nullopt;
  uncommitted.note_search(took, /*was_whole=*/false);
  return found;
}

sql::Result find_committed_rows(sql::Connection& connection, UncommittedRows* uncommitted) {
  if (uncommitted != nullptr && !uncommitted->empty()) {
    if (auto found = search_around(connection, *uncommitted)) return std::move(*found);
  }
  const Instant started = Clock::now();
  auto found = search(connection, "");
  // A search that is cut off by its limit is slow because of the rows that it found.
  const bool is_full = std::ssize(found.rows) == rows_per_call;
  if (uncommitted != nullptr) {
    uncommitted->note_search(
        is_full ? Duration() : std::chrono::duration_cast<Duration>(Clock::now() - started),
        /*was_whole=*/true);
  }
  return found;
}

}  // namespace

Numbered number_committed_rows(sql::Connection& connection, std::int64_t up_to_seq, std::int64_t last_read,
                               UncommittedRows* uncommitted) {
  const auto found = find_committed_rows(connection, uncommitted);
  const std::int64_t before = found.rows[0]["last_order"].number;
  if (before < last_read) managed::refuse_rollback();
  sql::require_ascending(found, "seq");
  if (found.rows[0]["seq"].is_null) return {before, true};

  std::vector<std::int64_t> seqs;
  seqs.reserve(found.rows.size());
  for (const sql::Row row : found.rows) seqs.push_back(row["seq"].number);
  const std::int64_t shift = before + 1 - seqs.front();
  // The rows are numbered in one statement, so that a relay which freezes holds no lock. Comparing the
  // counter makes the statement do nothing if another relay came first. Naming each row keeps it away from
  // uncommitted rows between them.
  const auto update =
      connection.run({R"(
      UPDATE {outbox} o STRAIGHT_JOIN {events} e FORCE INDEX (PRIMARY)
      SET o.last_commit_order = ?, e.commit_order = e.seq + ?
      WHERE o.only_row = 1 AND o.last_commit_order = ? AND e.seq IN (?))",
                      seqs.back() + shift, shift, before, sql::Raw{fmt::to_string(fmt::join(seqs, ","))}});
  if (update.changed == 0) return {before, false};
  return {seqs.back() + shift, std::ssize(seqs) < rows_per_call || seqs.back() >= up_to_seq};
}

}  // namespace outferry::mysql

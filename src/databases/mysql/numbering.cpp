#include "databases/mysql/numbering.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "sources/managed/bookmark.hpp"
#include "sql/odd_answer.hpp"

namespace outferry::mysql {
namespace {

constexpr std::int64_t rows_per_call = 2048;

}  // namespace

Numbered number_committed_rows(sql::Connection& connection, std::int64_t up_to_seq, std::int64_t last_read) {
  const auto found = connection.run({R"(
      SELECT o.last_commit_order AS last_order, fresh.seq AS seq FROM {outbox} o
      LEFT JOIN (SELECT seq FROM {events} FORCE INDEX (outferry_events_order)
                 WHERE commit_order IS NULL ORDER BY seq LIMIT ?) fresh ON TRUE
      WHERE o.only_row = 1 ORDER BY fresh.seq)",
                                     rows_per_call});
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

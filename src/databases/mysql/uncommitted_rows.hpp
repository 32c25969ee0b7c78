#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sql/connection.hpp"

namespace outferry::mysql {

// The rows of large open transactions, which a search for rows with no commit_order would otherwise walk at
// every poll. A search can leave them out and still keep each key's order: it must only see that no row left
// out is committed and has the key of a row that it found.
class UncommittedRows {
 public:
  using Connect = std::function<std::unique_ptr<sql::Connection>()>;
  explicit UncommittedRows(Connect connect) : connect_(std::move(connect)) {}

  bool empty() const { return ranges_.empty(); }

  // Call this after each search, with the time that it took. Slow searches make it look for such rows.
  void note_search(Duration took, bool was_whole);

  // A condition on `seq` that leaves the rows out. It lets the first of each range and a moving slice in, so
  // that their commit is noticed.
  std::string next_condition();
  bool contains(std::int64_t seq) const;
  // Whether a row that is left out may be committed, and have a key with one of these CRC32s. Call this after
  // the search, so that it sees all that the search could.
  bool may_precede(sql::Connection& connection, std::vector<std::uint32_t> key_hashes) const;

 private:
  struct Range {
    std::int64_t first;
    std::int64_t last;
  };
  using KeyedRow = std::pair<std::uint32_t, std::int64_t>;  // the key's hash, and seq

  sql::Connection& dirty_reader();
  void survey(std::int64_t up_to);
  void keep(Range range, std::vector<KeyedRow>& rows, std::size_t open_rows);
  void forget();

  Connect connect_;
  std::unique_ptr<sql::Connection> dirty_reader_;  // sees uncommitted rows, and numbers none
  std::vector<Range> ranges_;                      // in order; every seq in them is a row that was seen
  std::vector<KeyedRow> rows_;                     // all of those, in order
  std::int64_t surveyed_up_to_ = 0;
  std::optional<std::int64_t> next_survey_end_;
  Instant next_survey_at_;
  Instant next_review_at_;
  std::int64_t slice_start_ = 0;
};

}  // namespace outferry::mysql

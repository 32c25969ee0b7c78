#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>

#include "core/reader.hpp"
#include "sources/sql/polling.hpp"
#include "sources/table/outbox_table.hpp"
#include "sources/table/scan_floor.hpp"

namespace outferry::table {

// The positions of a marking reader start with this prefix. They count the rows of one term, and mean nothing
// to the next: the marks in the table say what is done.
inline constexpr std::string_view position_prefix = "marked:";

// Reads pending rows in two steps. A scan queues the ids of several batches under one snapshot, so no row is
// queued without the earlier ones of its key. Each read then fetches some of them by key.
class MarkingReader final : public Reader {
 public:
  MarkingReader(std::unique_ptr<sql::Connection> connection, std::shared_ptr<const OutboxTable> table,
                const ReaderStart& start);

  Batch read(BatchLimits limits) override;
  void wait() override { pace_.wait(scan_time_); }
  void acknowledge(const std::string& position) override;

 private:
  void require_same_table();
  void forget_recorded();
  std::size_t batches_for_next_scan();
  void scan(std::size_t wanted);
  void fetch(BatchLimits limits, Batch& batch);

  std::unique_ptr<sql::Connection> connection_;
  std::shared_ptr<const OutboxTable> table_;
  ReaderStart start_;
  sql::PollingPace pace_;
  const Sequence* sequence_ = nullptr;  // of the order column, if the floor can rely on it
  ScanFloor floor_;
  std::optional<std::int64_t> last_at_start_;

  // The rows that scans have found and the ledger has not recorded. The first `handed_over_` have been read.
  std::deque<std::string> found_;
  std::size_t handed_over_ = 0;
  std::int64_t forgotten_ = 0;
  std::atomic<std::int64_t> recorded_ = 0;

  std::string last_gone_;  // a row that was scanned and then not there
  bool scan_was_complete_ = false;
  bool has_scanned_start_ = false;
  Instant scanned_at_;
  Duration scan_time_{0};
  std::size_t batches_per_scan_ = 0;
  std::size_t rows_per_fetch_ = 16;
  Instant next_inspection_at_;
};

}  // namespace outferry::table

// An event that committed late, or was held back, is archived after its successors, and a crash archives
// a batch twice. So files overlap, and they are merged one range of sequence numbers at a time.
#include <algorithm>
#include <map>

#include "databases/sql/pipelines.hpp"
#include "replay/history.hpp"
#include "retention/archive_file.hpp"
#include "retention/archive_line.hpp"
#include "support/error.hpp"

namespace outferry::replay {
namespace {

constexpr std::size_t max_merged_bytes = 32 << 20;
// For a count, which has no pipeline's limit to go by.
constexpr std::int64_t least_read_limit = 16 << 20;
// Only a restore makes events share a sequence number, and then a few.
constexpr std::size_t max_events_per_seq = 8;

Record keep(Batch& batch, Record record, std::int64_t max_event_bytes) {
  const auto bytes = std::max(record.oversize, static_cast<std::int64_t>(record.bytes()));
  if (record.oversize > 0 || bytes > max_event_bytes) {
    record.oversize = bytes;
    record.payload.reset();
    record.headers = {};
  }
  const auto keep_any = [&](std::optional<std::string_view> text) { return text ? batch.keep(*text) : text; };
  record.key = keep_any(record.key);
  record.payload = keep_any(record.payload);
  for (auto* text : {&record.id, &record.topic, &record.type, &record.content_type, &record.headers}) {
    *text = batch.keep(*text);
  }
  return record;
}

class ArchiveHistory final : public History {
 public:
  ArchiveHistory(const Scope& scope, sql::Connection& connection)
      : scope_(scope),
        connection_(connection),
        files_(retention::list_archive_files(scope.request.archive.place, sql::outbox_id(connection))) {
    const Filter& filter = scope.request.filter;
    std::erase_if(files_, [&](const retention::ArchiveFile& file) {
      return (filter.since && file.newest < *filter.since) || (filter.until && file.oldest >= *filter.until);
    });
  }

  Page read(std::int64_t after, BatchLimits limits, std::int64_t max_event_bytes) override {
    if (lines_.empty()) merge_next_range(after, std::max(max_event_bytes, least_read_limit));
    Page page{.reached = after};
    Batch& batch = page.batch;
    // A position is a seq, so events that share one stay together.
    while (!lines_.empty() && ((batch.events.size() < limits.events && batch.bytes < limits.bytes) ||
                               lines_.begin()->first.first == page.reached)) {
      batch.events.push_back({keep(batch, parser_.parse(lines_.begin()->second), max_event_bytes)});
      page.reached = lines_.begin()->first.first;
      lines_.erase(lines_.begin());
    }
    if (lines_.empty()) page.reached = range_end_;
    page.is_last = page.reached >= scope_.request.last_seq;
    leave_out_parked(page, connection_, scope_.pipeline);
    return page;
  }

  Page skim(std::int64_t after) override { return read(after, {5000, max_merged_bytes}, 0); }

 private:
  // The range ends where its first file does, or sooner if memory is short.
  void merge_next_range(std::int64_t after, std::int64_t max_event_bytes) {
    range_end_ = scope_.request.last_seq;
    std::size_t bytes = 0;
    const auto trim = [&] {
      for (; !lines_.empty() && lines_.rbegin()->first.first > range_end_;
           lines_.erase(std::prev(lines_.end()))) {
        bytes -= lines_.rbegin()->second.size();
      }
    };
    const auto add = [&](const Record& record, std::string_view line) {
      if (record.seq <= after || record.seq > range_end_ || !scope_.request.filter.selects(record)) return;
      if (lines_.try_emplace({record.seq, std::string(record.id)}, line).second) bytes += line.size();
      const bool is_one_seq = lines_.rbegin()->first.first == lines_.begin()->first.first;
      if (is_one_seq && bytes > max_merged_bytes && lines_.size() > max_events_per_seq) {
        throw Error("too many events share its seq");
      }
      while (bytes > max_merged_bytes && lines_.rbegin()->first.first > lines_.begin()->first.first) {
        range_end_ = lines_.rbegin()->first.first - 1;
        trim();
      }
    };
    for (const retention::ArchiveFile& file : files_) {
      if (file.first_seq > range_end_) break;
      if (file.last_seq <= after) continue;
      range_end_ = std::min(range_end_, file.last_seq);
      trim();
      retention::read_archive_file(file.path, max_event_bytes, add);
    }
  }

  Scope scope_;
  sql::Connection& connection_;
  std::vector<retention::ArchiveFile> files_;
  retention::ArchiveLineParser parser_;
  std::map<std::pair<std::int64_t, std::string>, std::string> lines_;  // by seq and id
  std::int64_t range_end_ = 0;
};

}  // namespace

std::unique_ptr<History> open_archive_history(const Scope& scope, sql::Connection& connection) {
  return std::make_unique<ArchiveHistory>(scope, connection);
}

}  // namespace outferry::replay

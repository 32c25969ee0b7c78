#include "replay/reader.hpp"

#include <algorithm>

#include "databases/outbox_connection.hpp"
#include "replay/history.hpp"

namespace outferry::replay {
namespace {

class ReplayReader final : public Reader {
 public:
  ReplayReader(const Database& database, const Replay& replay, const ReaderStart& start)
      : outbox_(database.connect(start.connect), managed_table_settings(database)),
        history_(outbox_.store(), outbox_.source(), replay.id.pipeline, replay.selection),
        max_event_bytes_(start.max_event_bytes),
        resend_(replay.queued_at.time_since_epoch().count()),
        progress_(ReplayProgress::parse(start.position)) {
    progress_.seq = std::max(progress_.seq, replay.selection.first_seq - 1);
  }

  Batch read(BatchLimits limits) override {
    history::Page page = history_.read(progress_.seq, limits, max_event_bytes_);
    Batch& batch = page.batch;
    for (Event& event : batch.events) event.record.resend = resend_;
    batch.more = !page.is_last;
    batch.covers_start = page.is_last;
    batch.position_after = [reached = page.reached, before = progress_.events](const Batch& read,
                                                                               std::size_t done) {
      const auto seq = done == read.events.size() ? reached : read.events[done].record.seq - 1;
      return ReplayProgress{seq, before + static_cast<std::int64_t>(done)}.text();
    };
    progress_ = {page.reached, progress_.events + std::ssize(batch.events)};
    return std::move(batch);
  }

  void wait() override {}

 private:
  OutboxConnection outbox_;
  ReplayHistory history_;
  std::int64_t max_event_bytes_;
  // The replay's Message::resend, by which a broker that deduplicates tells this replay from the first
  // delivery and from other replays. The value is the time of queueing, which stays the same through a crash.
  std::int64_t resend_;
  ReplayProgress progress_;
};

}  // namespace

std::unique_ptr<Reader> open_reader(const Database& database, const Replay& replay,
                                    const ReaderStart& start) {
  return std::make_unique<ReplayReader>(database, replay, start);
}

}  // namespace outferry::replay

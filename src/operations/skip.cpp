#include "operations/skip.hpp"

#include <algorithm>
#include <thread>

#include "config/pipeline.hpp"
#include "core/shard.hpp"
#include "operations/seizure.hpp"
#include "replay/history.hpp"
#include "support/units.hpp"
#include "support/wakeup.hpp"

namespace outferry::operations {
namespace {

constexpr BatchLimits skip_limits{5000, 16 << 20};
constexpr auto skip_lease = std::chrono::seconds(30);
// A relay that has lost its lease keeps its replication slot for a moment.
constexpr int tries_to_read = 20;
constexpr auto pause_between_reads = std::chrono::milliseconds(250);

// Reads each shard as a relay would, and stores the position after the events that may go.
class Skipper {
 public:
  Skipper(Store& store, Source& source, std::string pipeline, Timestamp until,
          const replay::EventCount& counted, Duration timeout)
      : store_(store),
        source_(source),
        pipeline_(std::move(pipeline)),
        until_(until),
        counted_(counted),
        timeout_(timeout) {}

  std::int64_t run() {
    const auto shards = store_.leases().count_shards(pipeline_);
    for (std::int64_t shard = 0; shard < shards; ++shard) {
      const auto lease = store_.leases().open({pipeline_, shard}, source_, seizing_terms("skip", skip_lease));
      skip_in({shard, shards}, *lease, seize(*lease));
      lease->release();
    }
    return skipped_;
  }

 private:
  void skip_in(ShardFilter shard, Lease& lease, const Claim& claim) {
    const ShardId id{pipeline_, shard.shard};
    ReaderStart start{
        id, claim.position, lease.server(), default_max_event_bytes, {timeout_, &never_raised_}};
    std::unique_ptr<Reader> reader;
    for (int failures = 0;;) {
      Batch batch;
      try {
        if (!reader) reader = source_.open_reader(start);
        batch = reader->read(skip_limits);
      } catch (const Error&) {
        reader.reset();
        if (++failures == tries_to_read) {
          lease.release();
          throw;
        }
        std::this_thread::sleep_for(pause_between_reads);
        continue;
      }
      const std::size_t passed = note_skipped(batch, shard);
      const bool is_whole = passed == batch.events.size();
      if ((passed > 0 || is_whole) && batch.position_after)
        start.position = batch.position_after(batch, passed);
      lease.record({.position = start.position, .next_ordinal = claim.next_ordinal});
      reader->acknowledge(start.position);
      if (!is_whole || batch.covers_start) return;
      if (!batch.more) reader->wait();
    }
  }

  // Returns how many of the batch's first events the position may pass.
  std::size_t note_skipped(const Batch& batch, ShardFilter shard) {
    history::SeqRanges ranges;
    auto range = ranges.end();
    std::size_t passed = 0;
    for (; passed < batch.events.size(); ++passed) {
      const Record& record = batch.events[passed].record;
      if (batch.events[passed].skipped || !shard.includes(record)) continue;
      // An event with no seq is only in the log, so it could not be replayed.
      const bool was_counted =
          record.seq > 0 && record.seq <= counted_.last_seq && skipped_ < counted_.events;
      if (!was_counted || record.created_at >= until_) break;
      ++skipped_;
      if (range == ranges.end() || range->second + 1 != record.seq)
        range = ranges.emplace(record.seq, 0).first;
      range->second = record.seq;
    }
    if (!ranges.empty()) store_.drops().add_skipped(pipeline_, ranges);
    return passed;
  }

  Store& store_;
  Source& source_;
  std::string pipeline_;
  Timestamp until_;
  replay::EventCount counted_;
  Duration timeout_;
  Wakeup never_raised_;
  std::int64_t skipped_ = 0;
};

}  // namespace

SkipPlan plan_skip(Session& session, const std::string& pipeline, Timestamp until, Duration timeout) {
  Store& store = session.store();
  const StoredPipeline stored = require_pipeline(store.pipelines(), pipeline);
  if (!stored.source) throw ConfigError("{}", stored.defect);
  if (stored.source->user_table) {
    throw ConfigError(
        "pipeline \"{}\" reads a table of your own, which cannot be replayed; mark or delete the rows that "
        "must not be sent",
        pipeline);
  }
  require_record(store, "pipeline skip");
  if (const auto remedy = store.drops().why_unwritable())
    throw ConfigError("`pipeline skip` must leave a record; {}", *remedy);

  const auto source = session.open_source(*stored.source);
  const history::Selection backlog{.filter = {.until = until},
                                   .positions = resume_positions(store.leases(), pipeline, *source),
                                   .is_backlog = true};
  const auto count = replay::count_events(store, *source, pipeline, backlog);
  SkipPlan planned{{"skip", "pending, before " + rfc3339(until), {{pipeline, count.events}}}};
  planned.parked = store.parked().count({.pipelines = {pipeline}, .events = backlog.filter});
  planned.plan.work = [=, settings = *stored.source](Session& later) {
    return ActionResult{
        count.events == 0
            ? 0
            : Skipper(later.store(), *later.open_source(settings), pipeline, until, count, timeout).run()};
  };
  return planned;
}

}  // namespace outferry::operations

#include "runtime/move_pace.hpp"

#include <algorithm>

#include "operations/status.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr auto pace_patience = 1s;
constexpr auto pace_look_interval = 2ms;

}  // namespace

void MovePace::on_moved(std::int64_t events) {
  note_progress();
  if (ahead_ == 0) progressed_at_ = Clock::now();
  ahead_ += events;
}

// Each shard passes every event, so progress counts an event once for each shard that this relay leads.
void MovePace::note_progress() {
  const std::int64_t progress = context_.monitor.progress();
  if (progress == progress_) return;
  const std::int64_t passed = (progress - progress_) / std::max(context_.monitor.activity().led_shards, 1);
  ahead_ = std::max<std::int64_t>(ahead_ - passed, 0);
  progress_ = progress;
  progressed_at_ = Clock::now();
}

void MovePace::wait(const OutboxConnection& outbox, const Wakeup& stop) {
  const Pipeline& pipeline = context_.pipeline;
  Instant recount_at = Clock::now() + pace_patience;
  for (note_progress(); ahead_ > static_cast<std::int64_t>(pipeline.policy.window.events); note_progress()) {
    const Instant now = Clock::now();
    if (now - progressed_at_ >= pace_patience || stop.wait_until(now + pace_look_interval)) return;
    if (now < recount_at) continue;
    // Progress leaves out the events that are parked for a retry, so the database has the last word.
    const auto status = operations::read_status(outbox.store(), pipeline.name, &outbox.source());
    ahead_ = std::min(ahead_, status.pending.events);
    recount_at = Clock::now() + pace_patience;
  }
}

}  // namespace outferry

#include "runtime/schedule_mover.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/move_pace.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// Ticks come faster while an operator's commands are applied.
constexpr auto due_look_interval = 200ms;
constexpr auto slow_due_look = 250ms;
// Lets events that fall due one by one gather into batches.
constexpr auto gathering_pause = 20ms;
constexpr auto mover_idle_pause = 100ms;
// How long the thread stays after its last work, so that frequent events do not each cost a connection.
constexpr auto mover_linger = 1s;

// How long `once` waits for due events that another relay is moving, or that a cancel keeps locked.
constexpr auto locked_due_patience = 2s;

constexpr const char* mover_name = "scheduled events";

struct Look {
  bool has_due;
  Clock::duration took;

  // On PostgreSQL a look passes over every event that was moved since the oldest open snapshot began. While
  // that is slow, the thread does the looking, so that the owner's connection is free to renew its lease.
  bool needs_thread() const { return has_due || took > slow_due_look; }
};

Look look_for_due(Schedule& schedule) {
  const Instant started = Clock::now();
  const bool has_due = schedule.has_due();
  return {has_due, Clock::now() - started};
}

}  // namespace

void ScheduleMover::tick() {
  if (stop_.is_raised()) {
    if (thread_) thread_->stop();
    return;
  }
  if (schedule_ == nullptr || (thread_ && thread_->is_running()) || Clock::now() < next_look_) return;
  const Look look = look_for_due(*schedule_);
  next_look_ = Clock::now() + std::max<Clock::duration>(due_look_interval, 3 * look.took);
  has_due_ = look.has_due;
  if (!look.needs_thread()) {
    thread_.reset();
    batches_.reset();
    return;
  }
  if (!thread_) {
    batches_.emplace(context_);
    thread_.emplace(context_, mover_name, [this](const Wakeup& stop) {
      try {
        move_while_due(stop);
      } catch (const std::exception&) {
        // Closing the connection rolls back what the failure left open.
        batches_->disconnect();
        if (!stop.is_raised()) throw;
      }
      batches_->disconnect();
    });
  }
  thread_->start();
}

void ScheduleMover::move_while_due(const Wakeup& stop) {
  DueBatches& batches = *batches_;
  batches.connect(stop);
  MovePace pace(context_);
  for (Instant leave_at = Clock::now() + mover_linger; Clock::now() < leave_at;) {
    const Look look = batches.was_full() ? Look{true, {}} : look_for_due(batches.schedule());
    auto pause = std::max<Clock::duration>(mover_idle_pause, look.took);
    if (look.has_due) {
      batches.release_held_back();
      if (const std::int64_t moved = batches.move(); moved > 0) {
        pace.on_moved(moved);
        pace.wait(batches.outbox(), stop);
        pause = batches.was_full() ? 0ms : gathering_pause;
      }
    }
    if (look.needs_thread()) leave_at = Clock::now() + mover_linger + pause;
    if (stop.wait_until(Clock::now() + pause)) return;
  }
}

std::optional<std::string> move_all_due(const PipelineContext& context, const OutboxConnection& outbox,
                                        const Wakeup& stop) {
  Schedule* schedule = outbox.source().features().schedule;
  if (schedule == nullptr || !schedule->has_due()) return std::nullopt;
  const Timestamp now = outbox.store().now();
  DueBatches batches(context, now);
  const auto is_any_left = [&] {
    const auto first = batches.schedule().soonest(std::nullopt, 1);
    return !first.empty() && first.front().place.due_at <= now;
  };
  try {
    batches.connect(stop);
    for (Instant give_up_at = Clock::now() + locked_due_patience; !stop.is_raised();) {
      if (batches.move() > 0) {
        // Any progress keeps the run from being taken for stalled. The events count when they are delivered.
        context.monitor.on_progress(1);
        give_up_at = Clock::now() + locked_due_patience;
      } else if (!batches.refusal().empty()) {
        return batches.refusal();
      } else if (!is_any_left()) {
        break;
      } else if (Clock::now() >= give_up_at) {
        context.monitor.log(
            log::Level::warn,
            "leaving scheduled events that are due, since another transaction has locked them");
        break;
      } else {
        stop.wait_until(Clock::now() + gathering_pause);
      }
    }
  } catch (const Error& error) {
    return fmt::format("{}: {}", mover_name, error.what());
  }
  return std::nullopt;
}

}  // namespace outferry

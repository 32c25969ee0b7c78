#include "runtime/replay_scheduler.hpp"

#include <algorithm>

#include "replay/history.hpp"
#include "replay/reader.hpp"
#include "runtime/leader_session.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// Several replays run at once, so that one which is stuck does not hold up the next.
constexpr std::int64_t replays_at_once = 4;
constexpr auto replay_look_interval = 1s;

// Marks a replay as finished, and notes any events that were not found: a file may have left the archive
// since they were counted, or be missing on this host.
void conclude(const Monitor& monitor, Replays& replays, const ReplayId& id) {
  const Replay replay = require_replay(replays, id);
  const auto missing = replay.total - replay.progress.events;
  if (missing <= 0) {
    replays.set_state(id, ReplayState::finished, "");
    monitor.log(log::Level::info, fmt::format("replay {}: finished", id.number));
    return;
  }
  const auto shortfall =
      fmt::format("{} of its {} events were not sent: the relay did not find them", missing, replay.total);
  replays.set_state(id, ReplayState::finished, shortfall);
  monitor.log(log::Level::warn, fmt::format("replay {}: finished, but {}", id.number, shortfall));
}

void lead_replay(const PipelineContext& context, const OutboxConnection& outbox, const Replay& replay,
                 const Wakeup& stop) {
  const Pipeline& pipeline = context.pipeline;
  Replays& replays = outbox.store().replays();
  const auto lease =
      replays.open_lease(replay, replay::require_history(outbox.source()), context.lease_terms());
  const Instant claimed_at = Clock::now();
  const auto claim = lease->claim();
  if (!claim) return;
  // A cancellation after this check takes the lease away, which ends the session below.
  const Replay claimed = require_replay(replays, replay.id);
  if (claimed.state != ReplayState::cancelled) {
    // A finished replay is reopened while its parked events are retried, so that a crash cannot strand them.
    if (claimed.state == ReplayState::finished) replays.set_state(replay.id, ReplayState::unfinished, "");
    context.monitor.log(log::Level::info, fmt::format("replay {}: at {} of {} events", replay.id.number,
                                                      claimed.progress.events, claimed.total));
    const auto open_reader = [&](const Wakeup& cancel) {
      const ShardId owner{pipeline.name};
      return replay::open_reader(
          *pipeline.database, replay,
          {owner, claim->position, lease->server(), pipeline.max_event_bytes, {1min, &cancel}});
    };
    LeaderSession({.pipeline = pipeline,
                   .ledger = *lease,
                   .monitor = context.monitor,
                   .memory = context.memory,
                   .stop = stop,
                   .once = true,
                   .outbox_id = outbox.store().outbox_id(),
                   .open_reader = open_reader},
                  *claim, claimed_at)
        .run();
    if (!stop.is_raised()) conclude(context.monitor, replays, replay.id);
  }
  lease->release();
}

void serve_replay(const PipelineContext& context, const ReplayId& id, const Wakeup& stop) {
  std::optional<OutboxConnection> outbox(context.connect());
  const Replay replay = require_replay(outbox->store().replays(), id);
  if (replay.is_damaged) throw Error("{}", replay.last_error);
  try {
    lead_replay(context, *outbox, replay, stop);
  } catch (const Error& error) {
    outbox.reset();
    Replays& replays = outbox.emplace(context.connect()).store().replays();
    if (require_replay(replays, id).state == ReplayState::cancelled) {
      context.monitor.log(log::Level::info, fmt::format("replay {}: cancelled", id.number));
      return;
    }
    // The error is stored for the operator who waits for the replay, and who may not see this relay's log.
    replays.set_state(id, ReplayState::unfinished, error.what());
    throw;
  }
}

}  // namespace

void ReplayScheduler::stop_all() {
  for (auto& [number, thread] : threads_) thread.stop();
}

void ReplayScheduler::tick() {
  if (stop_.is_raised()) {
    stop_all();
  } else if (Clock::now() >= next_look_) {
    next_look_ = Clock::now() + replay_look_interval;
    start_due();
  }
}

void ReplayScheduler::finish() {
  while (!stop_.is_raised() && start_due()) stop_.wait_until(Clock::now() + 100ms);
}

// Returns whether any replay has work left.
bool ReplayScheduler::start_due() {
  const auto due = replays_.due(context_.pipeline.name, replays_at_once);
  std::erase_if(threads_, [&](const auto& entry) {
    return !entry.second.is_running() && std::ranges::count(due, entry.first) == 0;
  });
  for (const std::int64_t number : due) {
    const auto work = [context = context_, number](const Wakeup& stop) {
      serve_replay(context, {context.pipeline.name, number}, stop);
    };
    threads_.try_emplace(number, context_, fmt::format("replay {}", number), work).first->second.start();
  }
  return !threads_.empty();
}

}  // namespace outferry

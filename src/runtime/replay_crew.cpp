#include "runtime/replay_crew.hpp"

#include <algorithm>

#include "replay/source.hpp"
#include "runtime/term.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// More than one, so that a replay which is stuck does not hold up the next.
constexpr std::int64_t replays_at_once = 4;
constexpr auto look_interval = 1s;

// A file may have left the archive since the count, or be missing on this host.
void conclude(const Duty& duty, sql::Connection& connection, std::int64_t number) {
  const auto replay = replay::read_replay(connection, duty.pipeline.name, number);
  const auto missing = replay.total - replay.progress.events;
  if (missing <= 0) {
    replay::set_state(connection, replay, replay::State::finished);
    duty.monitor.log(log::Level::info, fmt::format("replay {}: finished", number));
    return;
  }
  const auto shortfall =
      fmt::format("{} of its {} events were not sent: the relay did not find them", missing, replay.total);
  replay::set_state(connection, replay, replay::State::finished, shortfall);
  duty.monitor.log(log::Level::warn, fmt::format("replay {}: finished, but {}", number, shortfall));
}

void lead(const Duty& duty, sql::Connection& connection, const replay::Replay& replay, const Wakeup& stop) {
  const Pipeline& pipeline = duty.pipeline;
  const auto source = replay::make_source(*pipeline.database, *pipeline.source, replay);
  const auto terms = duty.lease_terms(replay::shard_of(replay.number));
  sql::SqlLedger ledger(connection, *source, terms);
  const Instant claimed_at = Clock::now();
  const auto claim = ledger.claim();
  if (!claim) return;
  // A cancellation after this look ends the term instead.
  const auto claimed = replay::read_replay(connection, pipeline.name, replay.number);
  if (claimed.state != replay::State::cancelled) {
    // Retrying its parked events reopens a finished replay, so that a crash cannot strand them.
    if (claimed.state == replay::State::finished)
      replay::set_state(connection, replay, replay::State::unfinished);
    duty.monitor.log(log::Level::info, fmt::format("replay {}: at {} of {} events", replay.number,
                                                   claimed.progress.events, claimed.total));
    Term({.pipeline = pipeline,
          .ledger = ledger,
          .monitor = duty.monitor,
          .stop = stop,
          .once = true,
          .outbox_id = sql::outbox_id(connection),
          .reader_start =
              {terms.shard, claim->position, ledger.server(), pipeline.max_event_bytes, {.timeout = 1min}},
          .source = *source},
         *claim, claimed_at)
        .run();
    if (!stop.is_raised()) conclude(duty, connection, replay.number);
  }
  ledger.release();
}

void serve(const Duty& duty, std::int64_t number, const Wakeup& stop) {
  auto connection = duty.connect();
  const auto replay = replay::read_replay(*connection, duty.pipeline.name, number);
  if (replay.is_damaged) throw Error("{}", replay.last_error);
  try {
    lead(duty, *connection, replay, stop);
  } catch (const Error& error) {
    connection.reset();
    connection = duty.connect();
    if (replay::read_replay(*connection, replay.pipeline, number).state == replay::State::cancelled) {
      duty.monitor.log(log::Level::info, fmt::format("replay {}: cancelled", number));
      return;
    }
    // For whoever waits for it, who may not see this relay's log.
    replay::set_state(*connection, replay, replay::State::unfinished, error.what());
    throw;
  }
}

}  // namespace

void ReplayCrew::stop_all() {
  for (auto& [number, deputy] : deputies_) deputy.stop();
}

void ReplayCrew::tend(sql::Connection& connection) {
  if (stop_.is_raised()) {
    stop_all();
  } else if (Clock::now() >= next_look_) {
    next_look_ = Clock::now() + look_interval;
    start_due(connection);
  }
}

void ReplayCrew::finish(sql::Connection& connection) {
  while (!stop_.is_raised() && start_due(connection)) stop_.wait_until(Clock::now() + 100ms);
}

// Returns whether any replay has work left.
bool ReplayCrew::start_due(sql::Connection& connection) {
  const auto due = replay::due_replays(connection, duty_.pipeline.name, replays_at_once);
  std::erase_if(deputies_, [&](const auto& entry) {
    return !entry.second.is_running() && std::ranges::count(due, entry.first) == 0;
  });
  for (const std::int64_t number : due) {
    const auto work = [duty = duty_, number](const Wakeup& stop) { serve(duty, number, stop); };
    deputies_.try_emplace(number, duty_.monitor, fmt::format("replay {}", number), work)
        .first->second.start();
  }
  return !deputies_.empty();
}

}  // namespace outferry

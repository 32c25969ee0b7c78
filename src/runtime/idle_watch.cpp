#include "runtime/idle_watch.hpp"

#include <algorithm>
#include "operations/check.hpp"
#include "sources/schedule.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

constexpr Duration idle_look_interval = std::chrono::milliseconds(500);
constexpr Duration permit_interval = std::chrono::milliseconds(100);
// How long a busy pipeline stays awake while others wait to wake.
constexpr Duration turn_length = std::chrono::seconds(5);
// An idle leader runs a whole term now and then, because only a reader makes every check of the source, and
// only a term brings the position's snapshot up to date.
constexpr Duration full_term_interval = std::chrono::minutes(10);

}  // namespace

IdleWatch::IdleWatch(const PipelineContext& context, const IdleSettings& settings,
                     SharedConnection& connection, WakeLimit& wake_limit)
    : context_(context),
      settings_(settings),
      connection_(connection),
      wake_limit_(wake_limit),
      permit_(wake_limit),
      balancer_(context) {}

bool IdleWatch::may_wake() {
  if (permit_.try_acquire()) {
    has_work_since_.reset();
    return true;
  }
  if (!has_work_since_) has_work_since_ = Clock::now();
  if (Clock::now() - *has_work_since_ > turn_length)
    context_.monitor.on_obstacle(
        "waiting for its turn, since max_awake other pipelines are busy; raise that");
  return false;
}

void IdleWatch::serve(ShardElector& elector, const OutboxConnection& outbox, const Wakeup& stop) {
  if (!may_wake()) return context_.monitor.on_idle(keeps_lease());
  const auto progress = context_.monitor.progress();
  const Instant turn_ends = Clock::now() + turn_length;
  bool hands_over = false;
  bool makes_room = false;
  const auto should_idle = [&](std::optional<Duration> quiet) {
    if (quiet) return *quiet >= settings_.after || wake_limit_.is_over_half_used();
    return makes_room = Clock::now() >= turn_ends && wake_limit_.is_exceeded();
  };
  const auto should_hand_over = [&] {
    return hands_over = balancer_.should_hand_over(outbox.store().relays());
  };
  kept_ = elector.lead_until_idle(outbox, stop, {should_idle, should_hand_over, keeps_lease()});
  permit_.release();
  if (makes_room) has_work_since_ = Clock::now();
  context_.monitor.on_idle(keeps_lease());
  if (hands_over) balancer_.on_handed_over();
  if (context_.monitor.progress() > progress) worked_at_ = Clock::now();
  next_renewal_ = Clock::now() + context_.pipeline.policy.lease / 3;
  // The random part keeps pipelines that started together from waking together.
  next_full_term_ = Clock::now() + full_term_interval + Duration(random_() % full_term_interval.count());
  if (kept_) {
    has_logged_standby_ = false;
  } else if (!stop.is_raised() && !std::exchange(has_logged_standby_, true)) {
    elector.log_standing_by(outbox);
  }
}

std::optional<Duration> IdleWatch::look() {
  if (std::exchange(is_asleep_, false)) return std::nullopt;
  bool has_work = has_work_since_.has_value();
  if (!has_work || (kept_ && Clock::now() >= next_renewal_)) {
    connection_.use([&](const OutboxConnection& outbox) {
      has_work = kept_ ? look_as_leader(outbox) : look_as_standby(outbox);
    });
  }
  if (has_work || has_work_since_) return may_wake() ? std::nullopt : std::optional(permit_interval);
  if (kept_ && settings_.sleep_after && Clock::now() - worked_at_ >= *settings_.sleep_after)
    return fall_asleep();
  return std::min(idle_look_interval, context_.pipeline.policy.lease / 4);
}

bool IdleWatch::look_as_leader(const OutboxConnection& outbox) {
  const Pipeline& pipeline = context_.pipeline;
  Store& store = outbox.store();
  if (Clock::now() >= next_renewal_) {
    next_renewal_ = Clock::now() + pipeline.policy.lease / 3;
    if (!store.leases().extend(kept_->lease, pipeline.policy.lease)) {
      lose_lease();
      return true;
    }
    if (has_operator_work(store) || Clock::now() >= next_full_term_) return true;
    if (balancer_.should_hand_over(store.relays())) {
      store.leases().release(kept_->lease);
      reset();
      balancer_.on_handed_over();
      return false;
    }
  }
  Schedule* schedule = outbox.source().features().schedule;
  return outbox.source().has_backlog({pipeline.name}, kept_->position) ||
         (schedule != nullptr && schedule->has_due());
}

bool IdleWatch::has_operator_work(Store& store) const {
  const Pipeline& pipeline = context_.pipeline;
  return store.parked().count_intents(pipeline.name) > 0 || !store.replays().due(pipeline.name, 1).empty() ||
         (pipeline.dead_letter_topic && store.parked().awaits_dead_letters(pipeline.name));
}

bool IdleWatch::look_as_standby(const OutboxConnection& outbox) {
  context_.show_fault();
  const auto shards = outbox.store().leases().shards(context_.pipeline.name);
  if (shards.size() != 1) return true;
  const ShardState& lease = shards.front();
  if (lease.leader.value_or(context_.relay_name) == context_.relay_name) return !balancer_.is_handing_over();
  balancer_.announce(outbox.store().relays());
  return lease.is_offered && context_.candidacy.may_take_offer();
}

// Relays wake at multiples of the interval by the wall clock, so that several of them wake the database once.
Duration IdleWatch::fall_asleep() {
  context_.monitor.on_sleep();
  leave();
  is_asleep_ = true;
  return settings_.sleep_for - wall_time().time_since_epoch() % settings_.sleep_for;
}

void IdleWatch::reset() {
  lose_lease();
  permit_.release();
  has_work_since_.reset();
}

void IdleWatch::lose_lease() {
  kept_.reset();
  context_.monitor.on_lease_gone();
}

void IdleWatch::leave() {
  permit_.release();
  if (kept_ || balancer_.is_announced()) {
    connection_.use([&](const OutboxConnection& outbox) {
      if (kept_) outbox.store().leases().release(kept_->lease);
      balancer_.retract(outbox.store().relays());
    });
  }
  reset();
  connection_.leave();
}

}  // namespace outferry

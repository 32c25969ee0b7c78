#include "runtime/idle_watch.hpp"

#include <algorithm>
#include "operations/check.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

constexpr Duration idle_look_interval = std::chrono::milliseconds(500);
// An idle leader runs a whole term now and then, because only a reader makes every check of the source, and
// only a term brings the position's snapshot up to date.
constexpr Duration full_term_interval = std::chrono::minutes(10);

}  // namespace

IdleWatch::IdleWatch(const PipelineContext& context, const IdleSettings& settings,
                     SharedConnection& connection)
    : context_(context), settings_(settings), connection_(connection), balancer_(context) {}

void IdleWatch::serve(ShardElector& elector, const OutboxConnection& outbox, const Wakeup& stop,
                      const std::function<bool()>& is_crowded) {
  const auto progress = context_.monitor.progress();
  bool hands_over = false;
  const IdleRules rules{
      .should_idle = [&](Duration quiet) { return quiet >= settings_.after || is_crowded(); },
      .should_hand_over = [&] { return hands_over = balancer_.should_hand_over(outbox.store().relays()); },
      .resumes = keeps_lease()};
  kept_ = elector.lead_until_idle(outbox, stop, rules);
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
  bool has_work = false;
  connection_.use([&](const OutboxConnection& outbox) {
    has_work = kept_ ? look_as_leader(outbox) : look_as_standby(outbox);
  });
  if (has_work) return std::nullopt;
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
      reset();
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
  return outbox.source().has_backlog({pipeline.name}, kept_->position);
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
  kept_.reset();
  context_.monitor.on_lease_gone();
}

void IdleWatch::leave() {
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

#include "runtime/shard_balancer.hpp"

#include <algorithm>

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 200ms;

}  // namespace

ShardBalancer::Shard::Shard(const PipelineContext& context, ShardFilter shard)
    : elector(context, shard),
      thread(context, fmt::format("shard {}", shard.shard), [this, context](const Wakeup& stop) {
        const OutboxConnection outbox = context.connect();
        if (context.once) {
          elector.lead(outbox, stop);
        } else {
          elector.try_lead(outbox, stop);
        }
      }) {}

ShardBalancer::ShardBalancer(const PipelineContext& context, std::int64_t shards) : context_(context) {
  for (std::int64_t shard = 0; shard < shards; ++shard)
    shards_.emplace_back(context, ShardFilter{shard, shards});
}

ShardBalancer::~ShardBalancer() { stop_all(); }

void ShardBalancer::stop_all() {
  for (Shard& shard : shards_) shard.thread.stop();
}

void ShardBalancer::run(Store& store, const Wakeup& stop) {
  if (context_.once) {
    finish_all(store, stop);
    return;
  }
  context_.monitor.log(log::Level::info,
                       fmt::format("sharing {} shards as {}", shards_.size(), context_.relay_name));
  do {
    const bool is_withdrawn = context_.candidacy.is_withdrawn();
    if (is_withdrawn && is_announced_) retract(store);
    if (!is_withdrawn && Clock::now() >= next_announcement_) announce(store);
    rebalance(store);
  } while (
      !stop.wait_until(Clock::now() + std::min<Duration>(look_interval, context_.pipeline.policy.lease / 4)));
  stop_all();
  retract(store);
}

// Takes this relay off the list of relays, so that the others divide its share among themselves.
void ShardBalancer::retract(Store& store) {
  store.relays().retract(context_.pipeline.name, context_.relay_name);
  is_announced_ = false;
  next_announcement_ = {};
}

// Serves every shard under `once`. The relay does not announce itself, since it is about to leave: it takes
// the shards that are free and waits for the rest.
void ShardBalancer::finish_all(Store& store, const Wakeup& stop) {
  do {
    bool is_done = true;
    for (Shard& shard : shards_) {
      if (shard.thread.has_succeeded()) continue;
      is_done = false;
      if (shard.thread.start() &&
          store.leases().count_shards(context_.pipeline.name) != std::ssize(shards_)) {
        throw Resharded();
      }
    }
    if (is_done) return;
  } while (!stop.wait_until(Clock::now() + 20ms));
}

void ShardBalancer::announce(Store& store) {
  next_announcement_ = Clock::now() + context_.pipeline.policy.lease / 4;
  is_announced_ = true;
  store.relays().announce(context_.pipeline.name, context_.relay_name, context_.pipeline.policy.lease);
}

ShardBalancer::Quota ShardBalancer::read_quota(Store& store) const {
  const auto others = store.relays().others(context_.pipeline.name, context_.relay_name);
  const std::int64_t rank =
      std::ranges::count_if(others, [&](const std::string& other) { return other < context_.relay_name; });
  const std::int64_t each = std::ssize(shards_) / (std::ssize(others) + 1);
  const std::int64_t extra = std::ssize(shards_) % (std::ssize(others) + 1);
  return {rank * each + std::min(rank, extra), each + (rank < extra ? 1 : 0), others.empty()};
}

void ShardBalancer::rebalance(Store& store) {
  const Quota quota = read_quota(store);
  const auto leases = store.leases().shards(context_.pipeline.name);
  if (leases.size() != shards_.size()) throw Resharded();

  const Instant now = Clock::now();
  const Duration lease = context_.pipeline.policy.lease;
  const auto is_kept = [](const Shard& shard) {
    return shard.thread.is_running() && !shard.thread.is_stopping();
  };
  std::int64_t held = std::ranges::count_if(shards_, is_kept);
  // Each relay starts at a different shard, so that two seldom try for the same one.
  const auto index = [&](std::size_t step) { return (quota.first + step) % shards_.size(); };
  for (std::size_t step = 0; step < shards_.size(); ++step) {
    Shard& shard = shards_[index(step)];
    const ShardState& state = leases[index(step)];
    const bool is_leased = state.leader.has_value();
    if (is_leased) shard.seen_led_at = now;
    const bool is_anothers = is_leased && state.leader != context_.relay_name;
    const bool is_offered = is_anothers && state.is_offered && context_.candidacy.may_take_offer();
    const bool is_due = !is_anothers && held < quota.count && (is_announced_ || is_leased || quota.is_alone);
    // Any relay takes a shard that stays without a leader for longer than a lease, because the relay whose
    // share it is may be announced and yet unable to serve.
    const bool is_abandoned = now - shard.seen_led_at > lease + 2 * look_interval;
    if (!(is_due || is_offered || is_abandoned) || !shard.thread.start()) continue;
    if (++held > quota.count) keeps_surplus_until_ = now + 6 * lease;
  }
  if (held == 0) context_.show_fault();
  // A withdrawn relay gives up a shard only by offering its lease, since the others may be no better off.
  if (!is_announced_) return;
  for (std::size_t step = shards_.size(); step-- > 0 && held > quota.count && now >= keeps_surplus_until_;) {
    if (!is_kept(shards_[index(step)])) continue;
    context_.monitor.log(log::Level::info, fmt::format("shard {}: handing it to another relay", index(step)));
    shards_[index(step)].thread.stop();
    --held;
  }
}

}  // namespace outferry

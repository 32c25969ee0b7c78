#include "runtime/tenant_balancer.hpp"

#include <algorithm>
#include "support/encoding.hpp"

namespace outferry {
namespace {

// Time for a standby to look at the lease a few times.
constexpr auto time_to_take_over = std::chrono::seconds(2);
// A listed relay may have crashed, or be unable to serve, so a lease that comes back is kept for this many
// of its lengths.
constexpr int leases_between_handovers = 6;

}  // namespace

bool TenantBalancer::should_hand_over(Relays& relays) {
  const Pipeline& pipeline = context_.pipeline;
  if (!pipeline.tenant || Clock::now() < next_comparison_) return false;
  next_comparison_ = Clock::now() + pipeline.policy.lease / 2;
  const auto rank = [&](const std::string& relay) { return sha256(relay + '\0' + pipeline.name); };
  return std::ranges::any_of(
      relays.others(pipeline.name, context_.relay_name),
      [&](const std::string& other) { return rank(other) > rank(context_.relay_name); });
}

void TenantBalancer::on_handed_over() {
  context_.monitor.log(log::Level::info, "handed the tenant to another relay");
  leaves_lease_until_ = Clock::now() + time_to_take_over;
  next_comparison_ = Clock::now() + leases_between_handovers * context_.pipeline.policy.lease;
}

void TenantBalancer::announce(Relays& relays) {
  const Pipeline& pipeline = context_.pipeline;
  if (!pipeline.tenant) return;
  if (context_.candidacy.is_withdrawn()) return retract(relays);
  if (Clock::now() < next_announcement_) return;
  next_announcement_ = Clock::now() + pipeline.policy.lease / 2;
  is_announced_ = true;
  relays.announce(pipeline.name, context_.relay_name, pipeline.policy.lease);
}

void TenantBalancer::retract(Relays& relays) {
  if (std::exchange(is_announced_, false)) relays.retract(context_.pipeline.name, context_.relay_name);
}

}  // namespace outferry

#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include "runtime/pipeline_context.hpp"
#include "runtime/shard_elector.hpp"
#include "runtime/shared_connection.hpp"
#include "runtime/tenant_balancer.hpp"
#include "runtime/wake_limit.hpp"

namespace outferry {

// Watches a pipeline that has nothing to do, without a thread or a connection of its own. As the leader it
// keeps the lease and looks for work, and as a standby it looks at the lease. It never moves the position, so
// a mistake here can delay an event but not lose one. One thread uses it at a time.
class IdleWatch {
 public:
  IdleWatch(const PipelineContext& context, const IdleSettings& settings, SharedConnection& connection,
            WakeLimit& wake_limit);

  // Leads on this connection until the pipeline is idle or must make room for another. Returns at once if
  // another relay leads, or if too many pipelines are awake.
  void serve(ShardElector& elector, const OutboxConnection& outbox, const Wakeup& stop);
  // Returns the pause before the next look, or nullopt if it is time to call serve().
  std::optional<Duration> look();
  bool keeps_lease() const { return kept_.has_value(); }
  // Forgets the lease and the work, after a failure.
  void reset();
  // Releases the lease, for a relay that stops.
  void leave();

 private:
  bool look_as_leader(const OutboxConnection& outbox);
  bool look_as_standby(const OutboxConnection& outbox);
  bool has_operator_work(Store& store) const;
  bool may_wake();
  void lose_lease();
  Duration fall_asleep();

  PipelineContext context_;
  IdleSettings settings_;
  SharedConnection& connection_;
  const WakeLimit& wake_limit_;
  WakeLimit::Permit permit_;
  std::optional<Instant> has_work_since_;
  TenantBalancer balancer_;
  std::minstd_rand random_{std::random_device()()};
  std::optional<IdleLease> kept_;
  bool is_asleep_ = false;
  bool has_logged_standby_ = false;
  Instant worked_at_ = Clock::now();
  Instant next_renewal_;
  Instant next_full_term_;
};

}  // namespace outferry

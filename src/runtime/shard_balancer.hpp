#pragma once

#include <cstdint>
#include <deque>

#include "runtime/restarting_thread.hpp"
#include "runtime/shard_elector.hpp"

namespace outferry {

// Leads this relay's even share of a pipeline's shards, each on a thread of its own. The balancer decides
// only which relay tries for which lease: order and safety rest on the leases alone.
class ShardBalancer {
 public:
  ShardBalancer(const PipelineContext& context, std::int64_t shards);
  // Waits for the shards to drain.
  ~ShardBalancer();
  ShardBalancer(const ShardBalancer&) = delete;
  ShardBalancer& operator=(const ShardBalancer&) = delete;

  // Returns when stopped or, under `once`, when every shard is done. Throws if the database fails.
  void run(Store& store, const Wakeup& stop);

 private:
  struct Shard {
    Shard(const PipelineContext& context, ShardFilter shard);

    ShardElector elector;
    RestartingThread thread;
    Instant seen_led_at = Clock::now();
  };

  // The shards that this relay would hold if all were dealt out anew.
  struct Quota {
    std::int64_t first;
    std::int64_t count;
    bool is_alone;  // no other relay asks for a share
  };

  void finish_all(Store& store, const Wakeup& stop);
  void announce(Store& store);
  void retract(Store& store);
  Quota read_quota(Store& store) const;
  void rebalance(Store& store);
  void stop_all();

  PipelineContext context_;
  std::deque<Shard> shards_;
  bool is_announced_ = true;  // starts true, since an earlier balancer of this relay may have announced it
  Instant next_announcement_;
  Instant keeps_surplus_until_;
};

}  // namespace outferry

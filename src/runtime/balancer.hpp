#pragma once

#include <cstdint>
#include <deque>

#include "runtime/deputy.hpp"
#include "runtime/seat.hpp"

namespace outferry {

// Holds this relay's even share of a pipeline's shards, each led by a thread of its own. It decides only
// who tries for which lease: order and safety rest on the leases alone.
class Balancer {
 public:
  Balancer(const Duty& duty, std::int64_t shards);
  // Waits for the shards to drain.
  ~Balancer();
  Balancer(const Balancer&) = delete;
  Balancer& operator=(const Balancer&) = delete;

  // Returns when stopped or, under `once`, when every shard is done. Throws if the database fails.
  void run(sql::Connection& connection, const Wakeup& stop);

 private:
  struct Shard {
    Shard(const Duty& duty, Share share);

    Seat seat;
    Deputy deputy;
    Instant seen_led_at = Clock::now();
  };

  // The shards that this relay would hold if all were dealt out anew.
  struct Quota {
    std::int64_t first;
    std::int64_t count;
    bool is_alone;  // no other relay asks for a share
  };

  void finish_all(sql::Connection& connection, const Wakeup& stop);
  void announce(sql::Connection& connection);
  void retract(sql::Connection& connection);
  Quota read_quota(sql::Connection& connection) const;
  void rebalance(sql::Connection& connection);
  void stop_all();

  Duty duty_;
  std::deque<Shard> shards_;
  bool is_announced_ = true;  // or may be, by an earlier balancer of this relay
  Instant next_announcement_;
  Instant keeps_surplus_until_;
};

}  // namespace outferry

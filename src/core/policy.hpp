#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/event.hpp"
#include "core/time.hpp"

namespace outferry {

enum class Ordering : std::uint8_t { strict, pipelined, none };
enum class OnDead : std::uint8_t { block, skip };

// Which of one key's events are sent together under strict ordering. See Delivery::continues_run.
struct RunLimits {
  BatchLimits longest{1, 0};
  bool needs_backlog = false;  // a run costs the sink enough that only a key which has fallen behind gets one
};

// A pipeline's settings for ordering, retries, batching and the lease.
struct Policy {
  Ordering ordering = Ordering::strict;
  OnDead on_dead = OnDead::block;
  Duration lease = std::chrono::seconds(10);

  // A failing event is dead at the first of these two limits that it reaches.
  std::optional<Duration> retry_for = std::chrono::hours(24);
  std::optional<std::int64_t> max_attempts;
  Duration retry_backoff = std::chrono::milliseconds(100);
  Duration max_retry_backoff = std::chrono::minutes(5);
  Duration max_outage_backoff = std::chrono::seconds(5);

  BatchLimits batch{2048, 2 << 20};
  BatchLimits window{16384, 16 << 20};  // read but not yet recorded, which also bounds a crash's duplicates
  BatchLimits parked_per_commit{4096,
                                16 << 20};  // a database with one write lock holds it for a whole commit
  RunLimits runs;
  std::size_t max_in_flight = 4096;  // a run counts as one
  std::size_t max_overdue = 16384;   // overdue sends that do not count against max_in_flight
  std::size_t max_blocked_keys = 100'000;
  std::int64_t max_rate = 0;  // sends a second; zero for no cap
  Duration record_interval = std::chrono::milliseconds(100);
  Duration idle_record_interval = Duration::max();  // for a position that passes no event
};

}  // namespace outferry

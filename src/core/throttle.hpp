#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "core/backoff.hpp"
#include "core/policy.hpp"

namespace outferry {

// Decides how much may be sent now: everything while events pass, a few probes between growing pauses while
// none does, and never more than the rate cap.
class Throttle {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  Throttle(const Policy& policy, std::uint64_t seed);

  // How many sends the rate cap, and the pause for a sink that is down, allow now.
  std::size_t allowance(Instant now);
  void spend(std::size_t sends);
  // How many sends within allowance() may be of events that are not parked.
  std::size_t probe_allowance(Instant now);
  void spend_probes(Instant now, std::size_t sends);
  // When an allowance of zero will grow by time alone, or Instant::max() if it will not.
  Instant next_allowance(Instant now) const;

  void on_delivered();
  void on_down(Instant now, Duration retry_after);
  // Notes that the sink has answered a send, though without delivering it.
  void on_answer() { is_down_ = false; }
  void start_probing();

  bool is_probing() const { return probes_left_.has_value(); }
  bool is_down() const { return is_down_; }
  bool is_paused(Instant now) const { return now < paused_until_; }

 private:
  Backoff backoff_;
  std::optional<std::size_t> probes_left_;
  int rounds_ = 0;
  Instant next_round_at_;
  bool is_down_ = false;
  Instant paused_until_;

  Clock::duration send_interval_;
  Instant next_send_at_;
};

}  // namespace outferry

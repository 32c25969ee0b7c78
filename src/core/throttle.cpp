#include "core/throttle.hpp"

#include <algorithm>

namespace outferry {

using namespace std::chrono_literals;

namespace {
// Unused allowance under the rate cap carries over for this long, so that late timers do not lower the rate.
constexpr auto rate_burst = 20ms;
constexpr Duration longest_retry_after = 1h;
constexpr std::size_t probes_per_round = 8;
}  // namespace

Throttle::Throttle(const Policy& policy, std::uint64_t seed)
    : backoff_(policy.retry_backoff, policy.max_outage_backoff, seed),
      send_interval_(policy.max_rate > 0 ? Clock::duration(1s) / policy.max_rate : 0s) {}

std::size_t Throttle::allowance(Instant now) {
  if (is_paused(now)) return 0;
  if (send_interval_ == 0s) return unlimited;
  next_send_at_ = std::max(next_send_at_, now - rate_burst);
  return now < next_send_at_ ? 0 : (now - next_send_at_) / send_interval_ + 1;
}

void Throttle::spend(std::size_t sends) { next_send_at_ += send_interval_ * static_cast<Clock::rep>(sends); }

std::size_t Throttle::probe_allowance(Instant now) {
  if (probes_left_ && now >= next_round_at_) probes_left_ = probes_per_round;
  return probes_left_.value_or(unlimited);
}

// A round begins with its first probe. Its unused probes remain for events that arrive before the next round.
void Throttle::spend_probes(Instant now, std::size_t sends) {
  if (sends == 0) return;
  *probes_left_ -= sends;
  if (now < next_round_at_) return;
  rounds_ = std::min(rounds_ + 1, 64);
  next_round_at_ = now + backoff_.after(rounds_);
}

Instant Throttle::next_allowance(Instant now) const {
  const Instant at = std::max({paused_until_, next_send_at_, probes_left_ == 0 ? next_round_at_ : Instant()});
  return at > now ? at : Instant::max();
}

void Throttle::on_delivered() {
  probes_left_.reset();
  rounds_ = 0;
  next_round_at_ = {};
  is_down_ = false;
}

void Throttle::on_down(Instant now, Duration retry_after) {
  start_probing();
  is_down_ = true;
  // Failures that arrive during a pause do not lengthen the backoff: they belong to the round that caused it.
  if (!is_paused(now)) {
    if (now >= next_round_at_) {
      rounds_ = std::min(rounds_ + 1, 64);
      next_round_at_ = now + backoff_.after(rounds_);
    }
    paused_until_ = next_round_at_;
  }
  paused_until_ = std::max(paused_until_, now + std::min(retry_after, longest_retry_after));
}

void Throttle::start_probing() {
  if (!probes_left_) probes_left_ = probes_per_round;
}

}  // namespace outferry

#include "runtime/candidacy.hpp"

#include <algorithm>

#include "operations/check.hpp"
#include "support/exhaustion.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// The backoff doubles with each withdrawal, up to this many times, since a check can pass where the work
// fails.
constexpr int max_doublings = 4;

// Checks the sink and the outbox as `outferry check` does. Returns the fault (empty if none) and the time.
std::pair<std::string, Instant> check(const Pipeline& pipeline) {
  try {
    pipeline.destination->check();
    operations::check_outbox(pipeline, pipeline.connect({.timeout = 5s}));
    return {"", Clock::now()};
  } catch (const std::exception& error) {
    return {explain(error), Clock::now()};
  }
}

}  // namespace

// The patience is several times the length of an offer, because nothing is sent during an offer.
Duration Candidacy::grace_period() const {
  return std::max<Duration>(pipeline_.policy.lease, 3 * offer_length);
}

void Candidacy::withdraw() {
  const std::lock_guard lock(mutex_);
  const Instant now = Clock::now();
  if (!is_withdrawn_) {
    const bool is_relapse = now < rests_until_ + grace_period() * (2 << max_doublings);
    withdrawals_ = is_relapse ? std::min(withdrawals_ + 1, max_doublings) : 1;
  }
  is_withdrawn_ = true;
  rests_until_ = now + grace_period() * (1 << withdrawals_);
}

bool Candidacy::is_withdrawn() {
  const std::lock_guard lock(mutex_);
  if (is_withdrawn_ && Clock::now() >= rests_until_ && has_passed()) is_withdrawn_ = false;
  return is_withdrawn_;
}

bool Candidacy::may_take_offer() {
  if (is_withdrawn()) return false;
  const std::lock_guard lock(mutex_);
  return has_passed();
}

std::optional<std::string> Candidacy::find_fault() {
  const std::lock_guard lock(mutex_);
  return has_passed() ? std::nullopt : verdict_;
}

bool Candidacy::is_checking() {
  const std::lock_guard lock(mutex_);
  return has_check_under_way();
}

bool Candidacy::has_check_under_way() const {
  return check_.valid() && check_.wait_for(0s) != std::future_status::ready;
}

const std::optional<std::string>& Candidacy::verdict() {
  if (check_.valid() && !has_check_under_way()) {
    auto [fault, reached_at] = check_.get();
    // A passed check stays valid for longer, so that one which came too late for an offer lasts until the
    // next.
    verdict_expires_ = reached_at + (fault.empty() ? grace_period() + 2 * offer_length : grace_period());
    verdict_ = std::move(fault);
  }
  if (Clock::now() < verdict_expires_) return verdict_;
  verdict_.reset();
  if (!check_.valid()) check_ = std::async(std::launch::async, check, std::cref(pipeline_));
  return verdict_;
}

}  // namespace outferry

#include "core/backoff.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/throttle.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

TEST(Backoff, PausesDoubleWithJitterUpToTheLongest) {
  Backoff backoff(100ms, 5s, 1);
  for (const auto& [failures, ceiling] :
       {std::pair(1, 100ms), {2, 200ms}, {5, 1600ms}, {1'000'000, 5000ms}}) {
    std::set<Duration> pauses;
    for (int draw = 0; draw < 50; ++draw) pauses.insert(backoff.after(failures));
    EXPECT_GT(pauses.size(), 25U);
    EXPECT_GE(*pauses.begin(), ceiling / 2);
    EXPECT_LE(*pauses.rbegin(), ceiling);
  }
}

// Sends all that is allowed for a minute of simulated time.
template <typename OnSend>
std::size_t sends_in_a_minute(Throttle& throttle, OnSend on_send) {
  std::size_t sends = 0;
  for (Instant now(1h); now < Instant(1h + 1min); now += 7ms) {
    const auto allowed = std::min(throttle.allowance(now), throttle.probe_allowance(now));
    throttle.spend(allowed);
    if (throttle.is_probing()) throttle.spend_probes(now, allowed);
    if (allowed > 0) on_send(now);
    sends += allowed;
  }
  return sends;
}

TEST(Throttle, TheRateCapIsReachedAndNotPassed) {
  Throttle throttle({.max_rate = 1000}, 1);
  EXPECT_NEAR(static_cast<double>(sends_in_a_minute(throttle, [](Instant) {})), 60'000, 25);
}

TEST(Throttle, ASinkThatIsDownGetsOnlyAFewProbes) {
  Throttle throttle({}, 1);
  throttle.on_down(Instant(1h), {});
  const auto sends = sends_in_a_minute(throttle, [&](Instant now) { throttle.on_down(now, {}); });
  EXPECT_GT(sends, 12U * 8);
  EXPECT_LT(sends, 30U * 8);
}

TEST(Throttle, RetryAfterHoldsEvenIfAnotherSendSucceeds) {
  Throttle throttle({}, 1);
  throttle.on_down(Instant(1h), 30s);
  throttle.on_delivered();
  EXPECT_EQ(throttle.allowance(Instant(1h + 29s)), 0U);
  EXPECT_GT(throttle.allowance(Instant(1h + 30s)), 0U);
}

}  // namespace
}  // namespace outferry

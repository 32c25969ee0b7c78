#include "core/read_pace.hpp"

#include <algorithm>

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t events_per_second = 60;

}  // namespace

std::size_t ReadPace::allowance() const {
  const auto batch = static_cast<std::int64_t>(policy_.batch.events);
  const auto budget = budget_.value_or(batch);
  return budget < std::min(batch, events_per_second) ? 0 : std::min(budget, batch);
}

void ReadPace::refill(Instant now) {
  if (!budget_) return;
  const std::int64_t seconds = (now - refilled_at_) / 1s;
  refilled_at_ += seconds * 1s;
  const auto most =
      std::max<std::int64_t>(static_cast<std::int64_t>(policy_.window.events) / 4, events_per_second);
  *budget_ = std::max(*budget_, std::min(*budget_ + seconds * events_per_second, most));
}

// Limits reading to the free part of the window plus a margin. One key's failure says little about the sink,
// so the margin is then large enough for most backlogs of one key.
void ReadPace::on_trouble(Instant now, std::size_t events_in_window, bool is_widespread) {
  const auto window = static_cast<std::int64_t>(policy_.window.events);
  const auto budget =
      window - static_cast<std::int64_t>(events_in_window) + (is_widespread ? window / 4 : window * 2);
  if (!budget_) refilled_at_ = now;
  budget_ = std::min(budget_.value_or(budget), budget);
}

}  // namespace outferry

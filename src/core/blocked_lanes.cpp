#include "core/blocked_lanes.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace outferry {
namespace {
constexpr std::size_t lanes_per_load = 1024;
constexpr std::size_t deliveries_per_retry = 16;
// A burst of retries is limited, the more so for a sink that takes few sends at once, because retries go
// before new events.
constexpr std::size_t longest_burst = 256;
constexpr std::size_t burst_per_send_in_flight = 4;
constexpr std::size_t lanes_per_probe_round = 16;
}  // namespace

BlockedLanes::BlockedLanes(const Policy& policy, std::uint64_t seed)
    : max_hung_retries_{std::max<std::size_t>((policy.max_in_flight + policy.max_overdue) / 2, 1),
                        policy.window.bytes},
      most_selected_(std::min(lanes_per_load, burst_per_send_in_flight * policy.max_in_flight)),
      full_budget_(std::min(longest_burst, burst_per_send_in_flight * policy.max_in_flight) *
                   deliveries_per_retry),
      budget_(full_budget_),
      probe_backoff_(policy.retry_backoff, policy.max_outage_backoff, seed),
      random_(static_cast<std::uint32_t>(seed)) {}

BlockedLanes::Blocked* BlockedLanes::find(Lane lane) {
  const auto found = lanes_.find(lane);
  return found == lanes_.end() ? nullptr : &found->second;
}

BlockedLanes::Blocked& BlockedLanes::set(Lane lane, Phase phase, Instant due) {
  const auto [place, added] = lanes_.try_emplace(lane);
  Blocked& blocked = place->second;
  if (!added) leave_phase(lane, blocked, phase == Phase::loaded);
  blocked.phase = phase;
  blocked.due = due;
  blocked.left_out = false;
  if (phase == Phase::dead) ++dead_;
  if (phase == Phase::waiting) waiting_.emplace(due, lane);
  if (phase == Phase::hung) hung_.emplace(due, lane);
  if (phase == Phase::cleared) cleared_.emplace(due, lane);
  if (phase == Phase::selected) selected_.insert(lane);
  return blocked;
}

void BlockedLanes::erase(Lane lane) {
  if (Blocked* blocked = find(lane)) {
    leave_phase(lane, *blocked, false);
    lanes_.erase(lane);
  }
}

void BlockedLanes::leave_phase(Lane lane, Blocked& blocked, bool stays_in_retry) {
  if (blocked.hung_retry_bytes > 0 && !stays_in_retry) {
    --hung_retries_.events;
    hung_retries_.bytes -= std::exchange(blocked.hung_retry_bytes, 0);
  }
  if (blocked.phase == Phase::hung) hung_.erase({blocked.due, lane});
  if (blocked.phase == Phase::dead) --dead_;
  if (blocked.phase == Phase::waiting) waiting_.erase({blocked.due, lane});
  if (blocked.phase == Phase::cleared) cleared_.erase({blocked.due, lane});
  if (blocked.phase == Phase::selected) selected_.erase(lane);
}

void BlockedLanes::on_delivered(Instant now, std::size_t events, bool is_busy) {
  budget_ = is_busy ? std::min(budget_ + events, full_budget_) : full_budget_;
  probe_rounds_ = 1;
  next_probe_at_ = now + probe_backoff_.ceiling(probe_rounds_);
}

void BlockedLanes::on_retry_settled() {
  budget_ = std::min(budget_ + 2 * deliveries_per_retry, full_budget_);
}

// Delays the next hung retry by the time that this one hung, divided by the limit on such retries, so that a
// sink which takes one send at a time serves other events too.
void BlockedLanes::on_hung(Instant now, Duration took) {
  next_hung_retry_at_ = std::min(
      std::max(next_hung_retry_at_, now) + took / static_cast<Duration::rep>(max_hung_retries_.events),
      now + took);
}

bool BlockedLanes::may_retry_hung() const {
  return !hung_.empty() && hung_retries_.events < max_hung_retries_.events &&
         hung_retries_.bytes < max_hung_retries_.bytes;
}

void BlockedLanes::select_due(Lane lane) {
  const Blocked& blocked = *find(lane);
  set(lane, blocked.tries.hung_bytes > 0 ? Phase::hung : Phase::selected, blocked.due);
}

void BlockedLanes::select(Instant now, bool is_busy) {
  const auto has_due = [&] { return !waiting_.empty() && waiting_.begin()->first <= now; };
  // Cleared lanes and waiting lanes take turns, so that neither kind starves the other.
  for (bool took = true; took;) {
    took = has_room() && !cleared_.empty();
    if (took) set(cleared_.begin()->second, Phase::selected);
    if (!has_room() || !has_due() || budget_ < deliveries_per_retry) continue;
    budget_ -= deliveries_per_retry;
    select_due(waiting_.begin()->second);
    took = true;
  }
  if (has_room() && has_due() && !is_busy && now >= next_probe_at_) select_probes(now);
  while (has_room() && may_retry_hung() && now >= next_hung_retry_at_) {
    Blocked& blocked = set(hung_.begin()->second, Phase::selected);
    ++hung_retries_.events;
    hung_retries_.bytes += blocked.hung_retry_bytes = blocked.tries.hung_bytes;
  }
}

// Selects a round of probes, shared evenly among the categories. The first few are the lanes that were parked
// last, whose failure is the likeliest to be transient. The others are random, so that no run of bad lanes
// hides one that has been fixed.
void BlockedLanes::select_probes(Instant now) {
  using Due = std::vector<std::pair<Ordinal, Lane>>;
  std::map<Category, Due> by_category;
  for (auto next = waiting_.begin(); next != waiting_.end() && next->first <= now; ++next) {
    const Blocked& blocked = *find(next->second);
    by_category[blocked.category].emplace_back(blocked.last_parked, next->second);
  }
  std::vector<Due*> turns;
  turns.reserve(by_category.size());
  for (auto& [category, due] : by_category) turns.push_back(&due);
  std::ranges::shuffle(turns, random_);
  const std::size_t probes = std::min(lanes_per_probe_round, most_selected_ - selected_.size());
  const std::size_t newest_probes = probes / 4;
  for (std::size_t count = 0; count < probes && !turns.empty(); ++count) {
    Due& due = *turns[count % turns.size()];
    auto& chosen = count < newest_probes ? *std::ranges::max_element(due) : due[random_() % due.size()];
    select_due(std::exchange(chosen, due.back()).second);
    due.pop_back();
    if (due.empty()) std::erase(turns, &due);
  }
  probe_rounds_ = std::min(probe_rounds_ + 1, 64);
  next_probe_at_ = now + probe_backoff_.after(probe_rounds_);
}

Instant BlockedLanes::next_due(bool is_busy) const {
  if (!has_room()) return Instant::max();
  if (!cleared_.empty()) return Instant::min();
  const Instant due = waiting_.empty() ? Instant::max() : waiting_.begin()->first;
  const Instant funded_at = budget_ >= deliveries_per_retry ? Instant::min()
                            : is_busy                       ? Instant::max()
                                                            : next_probe_at_;
  return std::min(std::max(due, funded_at), may_retry_hung() ? next_hung_retry_at_ : Instant::max());
}

}  // namespace outferry

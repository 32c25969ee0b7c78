#include "history/tail.hpp"

#include <limits>

namespace outferry::history {
namespace {

constexpr std::size_t max_gaps = 10'000;
constexpr std::size_t gaps_per_read = 32;
constexpr BatchLimits read_limits{1000, 4 << 20};
// Gaps among this many of the newest events are watched from the start.
constexpr std::int64_t events_before_start = 10'000;

}  // namespace

Tail::Tail(StoredEvents& events) {
  const auto newest = events.newest_seqs(events_before_start);
  const bool is_all = std::ssize(newest) < events_before_start;
  unseen_.emplace(is_all ? 0 : newest.front(), std::numeric_limits<std::int64_t>::max());
  for (const std::int64_t seq : newest) see(seq);
}

// The newest gaps are probed every time, and the older ones in turn.
SeqRanges Tail::ranges_to_probe() {
  SeqRanges ranges;
  for (auto gap = unseen_.rbegin(); gap != unseen_.rend() && ranges.size() < gaps_per_read; ++gap)
    ranges.insert(*gap);
  auto old = unseen_.lower_bound(next_old_gap_);
  for (; old != unseen_.end() && ranges.size() < 2 * gaps_per_read; ++old) ranges.insert(*old);
  next_old_gap_ = old == unseen_.end() ? 0 : old->first;
  return ranges;
}

bool Tail::awaits(std::int64_t seq) const {
  const auto next = unseen_.upper_bound(seq);
  return next != unseen_.begin() && std::prev(next)->second >= seq;
}

void Tail::see(std::int64_t seq) {
  auto range = unseen_.upper_bound(seq);
  if (range == unseen_.begin() || (--range)->second < seq) return;
  const auto [first, last] = *range;
  unseen_.erase(range);
  if (first < seq) unseen_.emplace(first, seq - 1);
  if (seq < last) unseen_.emplace(seq + 1, last);
  if (unseen_.size() > max_gaps) unseen_.erase(unseen_.begin());
}

Batch Tail::read(StoredEvents& events, std::int64_t max_event_bytes) {
  Batch batch = events.read_ranges(ranges_to_probe(), read_limits, max_event_bytes);
  for (const Event& event : batch.events) see(event.record.seq);
  return batch;
}

}  // namespace outferry::history

#include "databases/sqlite/write_pace.hpp"

#include <algorithm>

namespace outferry::sqlite {
namespace {

using namespace std::chrono_literals;

using Period = std::chrono::duration<std::int64_t, std::ratio<1, 4>>;

// sqlite3_busy_timeout() sleeps for at most 50 ms at a time during its first 228 ms, and for 100 ms later.
constexpr auto writing_time = 190ms;  // of each period
constexpr Duration pause_after(Clock::duration hold) { return hold <= writing_time ? 55ms : 110ms; }

constexpr auto busy_load = 20ms;
// A write that is too long for the writing time may still start within this first part of a period.
constexpr auto start_of_period = 20ms;
constexpr auto long_wait = 50ms;
constexpr auto longest_head_start = 5ms;

Clock::duration elapsed_in_period(Instant time) { return time - std::chrono::floor<Period>(time); }

}  // namespace

void WritePace::wrote(Instant began, Instant locked, Instant ended) {
  // A connection that writes for less than a third of the time leaves enough gaps without pausing.
  load_ -= std::min(load_, (began - last_ended_) / 2);
  load_ = std::min<Clock::duration>(load_ + (ended - began), Period(1));
  last_hold_ = ended - locked;
  last_ended_ = ended;
}

Instant WritePace::next_write_at(Instant now) const {
  if (load_ < busy_load) return now;
  const bool has_overrun = elapsed_in_period(last_ended_ - last_hold_) + last_hold_ > writing_time + 10ms;
  if (has_overrun) now = std::max<Instant>(now, last_ended_ + pause_after(last_hold_));
  const auto elapsed = elapsed_in_period(now);
  if (elapsed < start_of_period || elapsed + last_hold_ <= writing_time) return now;
  return std::chrono::ceil<Period>(now);
}

// A write that finds the lock taken may be waiting for another of outferry's connections, and must not take
// the pause which that one leaves for the application. So it never tries at the end of a period. After a long
// wait, when the pause may lie anywhere, it lets a whole period pass and then tries only at the start of
// each. The longest waiter tries first, so that none starves.
Instant WritePace::next_try_at(Instant now, Instant began) const {
  if (now - began < long_wait) {
    const bool may_overrun = elapsed_in_period(now) + (now - began) > writing_time;
    return next_write_at(may_overrun ? std::chrono::ceil<Period>(now) : now);
  }
  now = std::max<Instant>(now, began + Period(1));
  const auto head_start = std::min<Clock::duration>((now - began) / 500, longest_head_start);
  if (elapsed_in_period(now + head_start) < start_of_period) return now;
  return std::chrono::ceil<Period>(now) - head_start;
}

}  // namespace outferry::sqlite

#include "databases/sqlite/write_pace.hpp"

#include <algorithm>

namespace outferry::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_run = 160ms;
using Tick = std::chrono::duration<std::int64_t, std::ratio<1, 4>>;

// sqlite3_busy_timeout() sleeps for at most 50 ms at a time during its first 228 ms, and for 100 ms later.
constexpr Duration pause_after(Clock::duration busy) { return busy < 220ms ? 55ms : 110ms; }

}  // namespace

void WritePace::wrote(Instant began, Instant ended) {
  // A connection that writes for less than a third of the time leaves enough gaps without pausing.
  busy_ -= std::min(busy_, (began - last_ended_) / 2);
  busy_ += ended - began;
  last_ended_ = ended;
  if (busy_ < longest_run) return;
  next_write_at_ = std::chrono::ceil<Tick>(ended + pause_after(busy_));
  busy_ = {};
}

}  // namespace outferry::sqlite

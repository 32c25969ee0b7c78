#pragma once

#include <chrono>

namespace outferry {

using Duration = std::chrono::microseconds;

// The clock for deadlines. The core is handed the time and never reads this clock.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;

// A wall-clock time, for what is stored or shown.
using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

}  // namespace outferry

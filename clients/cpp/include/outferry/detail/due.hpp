#pragma once

#include <chrono>
#include <cmath>

#include "outferry/detail/driver.hpp"

namespace outferry::detail {

// SQL for a due time that is rounded up to what the database stores, and the text for its one parameter.
struct DueTime {
  std::string sql;
  std::string value;
};

// Holds a duration of any type without overflow, so that its range can be checked.
using WideMicroseconds = std::chrono::duration<long double, std::micro>;

template <typename Rep, typename Period>
std::chrono::microseconds rounded_up(std::chrono::duration<Rep, Period> span) {
  if constexpr (std::chrono::treat_as_floating_point_v<Rep>) {
    // chrono::ceil would multiply in the span's own type, and a float would lose microseconds.
    return std::chrono::microseconds(std::llround(std::ceil(WideMicroseconds(span).count())));
  } else {
    return std::chrono::ceil<std::chrono::microseconds>(span);
  }
}

inline std::string padded(std::int64_t number, std::size_t width) {
  const std::string digits = std::to_string(number);
  return std::string(width > digits.size() ? width - digits.size() : 0, '0') + digits;
}

// The date and the time in UTC, with as many decimals as Unit has.
template <typename Unit>
std::string utc_text(std::chrono::microseconds since_epoch, char separator) {
  const std::chrono::sys_time<Unit> time(std::chrono::ceil<Unit>(since_epoch));
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss<Unit> clock(time - midnight);
  return padded(int{date.year()}, 4) + '-' + padded(unsigned{date.month()}, 2) + '-' +
         padded(unsigned{date.day()}, 2) + separator + padded(clock.hours().count(), 2) + ':' +
         padded(clock.minutes().count(), 2) + ':' + padded(clock.seconds().count(), 2) + '.' +
         padded(clock.subseconds().count(), clock.fractional_width);
}

template <typename Duration>
DueTime due_time(Dialect dialect, std::chrono::sys_time<Duration> at) {
  // The last instant that all three databases can store, 9999-12-31T23:59:59.999Z.
  constexpr WideMicroseconds latest = std::chrono::milliseconds(253'402'300'799'999);
  const auto wide = WideMicroseconds(at.time_since_epoch()).count();
  if (std::isnan(wide) || wide < 0 || wide > latest.count()) {
    throw InvalidEvent("the due time must be in the years 1970 to 9999");
  }
  const auto since_epoch = rounded_up(at.time_since_epoch());
  if (dialect == Dialect::sqlite) return {"?", utc_text<std::chrono::milliseconds>(since_epoch, 'T') + 'Z'};
  const auto utc = utc_text<std::chrono::microseconds>(since_epoch, ' ');
  return dialect == Dialect::mysql ? DueTime{"?", utc} : DueTime{"?::timestamptz", utc + 'Z'};
}

template <typename Rep, typename Period>
DueTime due_time(Dialect dialect, std::chrono::duration<Rep, Period> after) {
  constexpr WideMicroseconds max_delay = std::chrono::days(36'525);
  const auto wide = WideMicroseconds(after).count();
  if (!std::isfinite(wide) || wide > max_delay.count()) {
    throw InvalidEvent("the delay must be finite, and at most 100 years");
  }
  const auto delay = wide > 0 ? rounded_up(after) : std::chrono::microseconds::zero();
  if (dialect == Dialect::postgresql) {
    // now() is the start of the transaction, which would shorten the delay.
    return {"clock_timestamp() + ?::bigint * interval '1 microsecond'", std::to_string(delay.count())};
  }
  if (dialect == Dialect::mysql) {
    return {"UTC_TIMESTAMP(6) + INTERVAL CAST(CAST(? AS CHAR) AS SIGNED) MICROSECOND",
            std::to_string(delay.count())};
  }
  // SQLite's clock drops the fraction of a millisecond, so one more makes up for it.
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(delay).count() + 1;
  return {"strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?)",
          std::to_string(milliseconds / 1000) + '.' + padded(milliseconds % 1000, 3) + " seconds"};
}

}  // namespace outferry::detail

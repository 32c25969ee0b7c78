#include "sources/table/time_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

namespace outferry::table {
namespace {

constexpr std::int64_t million = 1'000'000;
// The start of the year 10000. Later times are taken for this one, so that no product overflows.
constexpr std::int64_t latest_seconds = 253'402'300'800;

// With no stated unit, a value has the first unit in which it is below 10^11 seconds, or else nanoseconds.
constexpr std::array<std::int64_t, 3> guessed_units{1, 1000, million};
constexpr std::int64_t guessed_below_seconds = 100'000'000'000;
constexpr std::int64_t nanoseconds = 1000 * million;

std::string scaled_in_sql(std::string_view number, std::int64_t per_second) {
  if (per_second == nanoseconds) return fmt::format("{} / 1000", number);
  return fmt::format("CASE WHEN {0} > {1} THEN {2} ELSE {0} * {3} END", number, latest_seconds * per_second,
                     latest_seconds * million, million / per_second);
}

}  // namespace

Timestamp TimeFormat::from_epoch(std::int64_t number) const {
  number = std::max<std::int64_t>(number, 0);
  const auto* guess =
      std::ranges::find_if(guessed_units, [&](auto unit) { return number < guessed_below_seconds * unit; });
  const std::int64_t unit = per_second.value_or(guess != guessed_units.end() ? *guess : nanoseconds);
  if (unit == nanoseconds) return Timestamp(Duration(number / 1000));
  return Timestamp(Duration(std::min(number, latest_seconds * unit) * (million / unit)));
}

std::string TimeFormat::epoch_to_microseconds(std::string_view number) const {
  auto sql = fmt::format("CASE WHEN {} < 0 THEN 0", number);
  for (const std::int64_t unit : std::span(guessed_units).first(per_second ? 0 : guessed_units.size())) {
    sql +=
        fmt::format(" WHEN {0} < {1} THEN {0} * {2}", number, guessed_below_seconds * unit, million / unit);
  }
  return fmt::format("{} ELSE {} END", sql, scaled_in_sql(number, per_second.value_or(nanoseconds)));
}

std::string TimeFormat::has_passed(std::string_view number, std::string_view now_us) {
  auto sql = fmt::format("({} <= {} / {}", number, now_us, million);
  for (const std::int64_t smaller : guessed_units) {
    const TimeFormat next{.per_second = smaller * 1000};
    sql += fmt::format(" OR {} BETWEEN {} AND {}", number, guessed_below_seconds * smaller,
                       next.microseconds_to_epoch(now_us));
  }
  return sql + ")";
}

std::string TimeFormat::microseconds_to_epoch(std::string_view microseconds) const {
  if (per_second == nanoseconds) return fmt::format("{} * 1000", microseconds);
  return fmt::format("{} / {}", microseconds, million / per_second.value_or(1));
}

}  // namespace outferry::table

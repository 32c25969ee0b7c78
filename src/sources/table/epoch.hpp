#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/time.hpp"

// An integer column of times may count seconds, milliseconds or microseconds since 1970. The size of a value
// tells which. Polling converts in SQL, and CDC in C++.
namespace outferry::table {

inline constexpr std::int64_t least_epoch_milliseconds = 100'000'000'000;
inline constexpr std::int64_t least_epoch_microseconds = 100'000'000'000'000;

inline Timestamp time_from_epoch(std::int64_t number) {
  const int scale = number < least_epoch_milliseconds   ? 1'000'000
                    : number < least_epoch_microseconds ? 1000
                                                        : 1;
  return Timestamp(Duration(std::max<std::int64_t>(number, 0) * scale));
}

// time_from_epoch() as an SQL expression that gives microseconds.
inline std::string epoch_to_microseconds(std::string_view number) {
  return fmt::format(
      "CASE WHEN {0} < 0 THEN 0 WHEN {0} < {1} THEN {0} * 1000000 WHEN {0} < {2} THEN {0} * 1000 ELSE {0} "
      "END",
      number, least_epoch_milliseconds, least_epoch_microseconds);
}

}  // namespace outferry::table

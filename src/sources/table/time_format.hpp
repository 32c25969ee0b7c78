#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"

namespace outferry::table {

// What a table's times do not say themselves. Polling converts them in SQL, and CDC in C++.
struct TimeFormat {
  // The zone of a time that has none: an offset such as +02:00, or a name that the database knows. Empty for
  // the database's own zone.
  std::string zone;
  // How many of an integer's units make a second. If this is empty, the size of each value tells.
  std::optional<std::int64_t> per_second;

  bool has_offset() const { return zone.starts_with('+') || zone.starts_with('-'); }

  // An integer that counts from 1970, as a time.
  Timestamp from_epoch(std::int64_t number) const;
  // from_epoch() as an SQL expression that gives microseconds.
  std::string epoch_to_microseconds(std::string_view number) const;
  // The opposite, in SQL. Gives seconds if there is no unit.
  std::string microseconds_to_epoch(std::string_view microseconds) const;

  // An SQL condition that an integer of no stated unit is not after `now_us`. An index can serve its ranges.
  static std::string has_passed(std::string_view number, std::string_view now_us);

  bool operator==(const TimeFormat&) const = default;
};

}  // namespace outferry::table

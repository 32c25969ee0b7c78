#pragma once

#include <cstdint>
#include <string>

#include "sources/managed/event_table.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

// For a database that numbers its events in the order they become visible. A position is then the last such
// number that is done.
namespace outferry::managed {

// Zero for the empty position. Throws ConfigError for a position that is not a number.
inline std::int64_t counter_position(const std::string& position) {
  const auto number = position.empty() ? 0 : parse_integer(position);
  if (!number || *number < 0) {
    throw ConfigError(
        "the stored position is damaged, or belongs to another kind of reader; use a new pipeline name");
  }
  return *number;
}

// Source::resume_position(), given the highest number that has been issued. Starts over if the stored
// position is higher: a recreated table counts from 1 again, and the position would skip its rows.
inline std::string resume_counter(const std::string& stored, std::int64_t issued) {
  return issued < counter_position(stored) ? "" : stored;
}

class CountedEventTable : public EventTable {
 public:
  std::optional<std::string> earliest(const std::string& one, const std::string& other) const final {
    return counter_position(one) < counter_position(other) ? one : other;
  }
};

}  // namespace outferry::managed

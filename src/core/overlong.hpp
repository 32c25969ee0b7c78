#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/event.hpp"

// An oversize event is parked under its names: its id, topic, key, type and content type. A name that is
// itself too long to read gets a stand-in, and the event must then never be sent.
namespace outferry::overlong {

inline constexpr std::string_view stand_in = "(too long)";

// The `oversize` of such a record. No release can be given a max_event_bytes this high.
inline constexpr std::int64_t size = std::int64_t{1} << 40;

// A very small limit on events still lets ordinary names through.
inline std::int64_t max_name_bytes(std::int64_t max_event_bytes) {
  return std::max<std::int64_t>(max_event_bytes, 16 << 10);
}

inline bool has_stand_in(const Record& record) { return record.oversize >= size; }

}  // namespace outferry::overlong

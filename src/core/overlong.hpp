#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/event.hpp"

// The text that replaces a name (id, topic, key, type or content type) that is too long to read. An oversize
// event is parked with its names only, and one with a stand-in must never be sent.
namespace outferry::overlong {

inline constexpr std::string_view stand_in = "(too long)";

// The Record::oversize of a record with a stand-in. No release accepts a max_event_bytes this high.
inline constexpr std::int64_t size = std::int64_t{1} << 40;

// The longest name that is read. The lower bound lets ordinary names through a very small max_event_bytes.
inline std::int64_t max_name_bytes(std::int64_t max_event_bytes) {
  return std::max<std::int64_t>(max_event_bytes, 16 << 10);
}

inline bool has_stand_in(const Record& record) { return record.oversize >= size; }

}  // namespace outferry::overlong

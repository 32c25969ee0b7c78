#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/time.hpp"

namespace outferry {

struct Header {
  std::string_view name;
  std::string_view value;
};

// An event as a sink sends it. The views are not NUL-terminated. All text is valid UTF-8, but otherwise as
// the application wrote it: it may hold CR, LF or NUL, and be of any length.
struct Message {
  std::string_view id;     // never empty
  std::string_view topic;  // never empty
  std::optional<std::string_view> key;
  std::optional<std::string_view> payload;  // any bytes; absent for a tombstone
  std::string_view type;                    // a sink leaves out an empty type or content type
  std::string_view content_type;
  std::optional<Timestamp> created_at;
  std::span<const Header> headers;
  std::optional<std::int32_t> partition;  // for sinks that have partitions
  // Zero unless an operator asked for this delivery (a retry or a replay). The number survives a crash, so a
  // broker's deduplication can tell such a delivery from a duplicate.
  std::int64_t resend = 0;
  // Stored values that, with the id, the topic and the key, are the same exactly when the row is. Empty
  // unless the event is a row that gets marked in a user's table, where an id can come back with other
  // content and the creation time may differ with each read.
  std::span<const std::string_view> row_values;
};

}  // namespace outferry

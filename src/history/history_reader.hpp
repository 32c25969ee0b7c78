#pragma once

#include <cstdint>

#include "core/event.hpp"

namespace outferry::history {

struct Page {
  Batch batch;               // may be empty, although more follows
  std::int64_t reached = 0;  // every selected event up to this seq has been given
  bool is_last = false;
};

// Reads the events of a Selection in the order they were written. Each call does bounded work.
class HistoryReader {
 public:
  virtual ~HistoryReader() = default;

  // `after` is the last page's `reached`. Events of more than max_event_bytes come as oversize.
  virtual Page read(std::int64_t after, BatchLimits limits, std::int64_t max_event_bytes) = 0;

  // Like read(), but quicker, for a caller that needs no payloads or headers.
  virtual Page skim(std::int64_t after) = 0;
};

}  // namespace outferry::history

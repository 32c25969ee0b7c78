#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "history/stored_events.hpp"

namespace outferry {

// The events of the managed table that a pipeline passed without sending, because an operator discarded or
// skipped them. They are remembered until they are pruned. The ledger adds those that are discarded.
class Drops {
 public:
  virtual ~Drops() = default;

  // Why the methods cannot be called, with the fix. Empty if they can.
  virtual std::optional<std::string> why_unreadable() = 0;
  virtual std::optional<std::string> why_unwritable() = 0;

  virtual void add_skipped(const std::string& pipeline, const history::SeqRanges& events) = 0;
  // "discarded" or "skipped", if the event was.
  virtual std::optional<std::string> find(const std::string& pipeline, std::int64_t seq) = 0;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace outferry {

// The state of a pipeline's slot. Places in the database's log are counted in bytes from its start.
struct SlotStatus {
  std::int64_t log_end = 0;    // zero until the pipeline has a slot
  std::int64_t lag_bytes = 0;  // from the position to `log_end`
  std::optional<std::int64_t>
      retained_bytes;               // of log that the server keeps for the slot, if the slot exists
  bool backlog_misses_log = false;  // Source::backlog() cannot count the events that wait in the log
};

// The feature of a source that reads the database's log, through a slot in which the server keeps unread log.
class LogSlot {
 public:
  virtual ~LogSlot() = default;

  virtual SlotStatus slot_status(const std::string& position) = 0;

  // Keeps every reader that opens from now on from returning the key's events that are in the log now, and
  // deletes those that were copied for the position's slot. Returns how many such copies there were.
  virtual std::int64_t erase(const std::string& key, const std::string& position, bool dry_run) = 0;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/event.hpp"
#include "history/archive.hpp"

namespace outferry::history {

// Which events an operator means. Every condition that is given must hold.
struct Filter {
  std::optional<Timestamp> since;
  std::optional<Timestamp> until;   // exclusive
  std::vector<std::string> topics;  // names or shell patterns
  std::vector<std::string> types;   // the same
  // An event passes if it has one of the keys, or if its key matches one of the patterns.
  std::set<std::string, std::less<>> keys;
  std::vector<std::string> key_patterns;
  std::set<std::string, std::less<>> ids;

  bool is_empty() const { return *this == Filter(); }
  bool operator==(const Filter&) const = default;
  bool selects(const Record& record) const;
  std::string describe() const;
};

// The past events that a replay sends again. The selection is fixed when the replay is queued, so every relay
// that resumes the replay finds the same events.
struct Selection {
  Filter filter;
  Archive archive;  // where to read; none for the outbox itself
  // The position of each shard. An event that its shard had not passed is still to be sent, and is left out.
  std::vector<std::string> positions;
  bool is_backlog = false;  // selects the events that are still to be sent, and leaves out the others

  // No selected event lies outside these sequence numbers.
  std::int64_t first_seq = 1;
  std::int64_t last_seq = std::numeric_limits<std::int64_t>::max();
};

}  // namespace outferry::history

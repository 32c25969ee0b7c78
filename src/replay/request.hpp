#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/event.hpp"
#include "retention/archive.hpp"

namespace outferry::replay {

// Which events an operator means. Every condition that is given must hold.
struct Filter {
  std::optional<Timestamp> since;
  std::optional<Timestamp> until;   // exclusive
  std::vector<std::string> topics;  // names or shell patterns
  std::optional<std::string> key;
  std::set<std::string, std::less<>> ids;

  bool selects(const Record& record) const;
  std::string describe() const;
};

// What to send again. It is fixed when the replay is queued, so every relay that resumes it agrees.
struct Request {
  Filter filter;
  retention::Archive archive;          // none for the outbox table
  std::vector<std::string> positions;  // of each shard; a row that its shard had not passed is left to it
  // No selected event lies outside these.
  std::int64_t first_seq = 1;
  std::int64_t last_seq = std::numeric_limits<std::int64_t>::max();

  std::string json() const;
  // Throws Error if the text is damaged, as Progress::parse() does.
  static Request parse(std::string_view json);
};

// How far a replay has come: its lease's position.
struct Progress {
  std::int64_t seq = 0;
  std::int64_t events = 0;

  std::string text() const;
  static Progress parse(std::string_view text);
};

}  // namespace outferry::replay

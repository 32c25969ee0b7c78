#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "databases/database.hpp"

namespace outferry::operations {

// The copies of a key's events that were found, or removed.
struct Erasure {
  std::int64_t scheduled = 0;
  std::int64_t outbox = 0;
  std::int64_t archive_table = 0;
  std::int64_t archive_files = 0;
  std::int64_t repairs = 0;
  std::int64_t handover = 0;
  std::map<std::string, std::int64_t> parked;  // by pipeline, with an entry for each

  std::vector<std::string> out_of_reach;  // where copies may be that outferry cannot remove
  std::vector<std::string> failures;      // archives that could not be searched or changed, with the cause

  std::int64_t parked_events() const;
  std::int64_t copies() const {
    return scheduled + outbox + archive_table + archive_files + repairs + handover + parked_events();
  }
};

struct ErasureOrder {
  std::string key;
  std::vector<history::Archive> archives;  // beside those that the pipelines name
};

// Counts what erase_key() would remove. Both throw ConfigError if a relay of release 0.1.0 could still send
// the events.
Erasure find_copies(const Database& database, Session& session, const ErasureOrder& order);

// Removes the key's events for every pipeline, and returns once no relay can send one. Each step can be
// repeated, so a run that was cut short is finished by another.
Erasure erase_key(const Database& database, Session& session, const ErasureOrder& order);

}  // namespace outferry::operations

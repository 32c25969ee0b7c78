#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/pipeline.hpp"

// What a search found of the events with one id or key, and where each is on its way.
namespace outferry::operations {

struct SearchResult {
  struct Match {
    std::string id;
    std::string topic;
    std::optional<std::string> key;
    std::string created_at;  // empty if the outbox does not say
    // scheduled, pending, retrying, held, dead, passed, discarded, skipped, filtered or unknown
    std::string place;
    std::int64_t attempts = 0;
    std::string last_error;
    std::string type;
    std::optional<ParkedRef> ref;
    std::optional<Timestamp> due_at;  // of a scheduled event
  };

  std::vector<Match> events;  // oldest first
  bool is_complete = true;    // nothing lies beyond this search's bounds
  std::optional<std::int64_t> next_cursor;
  bool knows_discards = true;  // if not, a passed event may have been discarded
};

// Finds the events whose id or key is exactly `text`, in a bounded part of the outbox and of the
// schedule, and among the parked events.
SearchResult search_events(const Pipeline& pipeline, const OutboxConnection& outbox, const std::string& text,
                           std::optional<std::int64_t> cursor);

}  // namespace outferry::operations

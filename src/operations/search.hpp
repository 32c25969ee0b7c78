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
    std::string place;       // pending, retrying, held, dead, passed, filtered or unknown
    std::int64_t attempts = 0;
    std::string last_error;
  };

  std::vector<Match> events;  // the parked ones first
  bool is_complete = true;    // nothing lies beyond this search's bounds
  std::optional<std::int64_t> next_cursor;
};

// Finds the events whose id or key is exactly `text`, in a bounded part of the outbox and among the parked
// events.
SearchResult search_events(const Pipeline& pipeline, const OutboxConnection& outbox, const std::string& text,
                           std::optional<std::int64_t> cursor);

}  // namespace outferry::operations

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace outferry {

struct EventQuery {
  std::string pipeline;
  std::vector<std::string> positions;  // of each shard, from Source::resume_position()
  std::string text;                    // an id or a key
  std::optional<std::int64_t> cursor;  // from the previous page
};

struct FoundEvent {
  std::string id;
  std::string topic;
  std::optional<std::string> key;
  std::string type;
  std::string created_at;     // empty if the outbox does not say
  bool is_passed;             // the pipeline has delivered, skipped or parked the event
  std::int64_t number = 0;    // in the managed table, its seq
  bool is_set_aside = false;  // a row of a user's table that is parked, or was discarded
};

struct SearchPage {
  std::vector<FoundEvent> events;
  bool is_complete;  // no match lies beyond this page
  std::optional<std::int64_t> next_cursor;
};

// The feature of a source that can find an event and tell whether a pipeline has passed it. Each call looks
// at a bounded part of the outbox, because no index covers ids or keys: writers would pay for one.
class EventSearch {
 public:
  virtual ~EventSearch() = default;

  virtual SearchPage search(const EventQuery& query) = 0;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/ledger.hpp"

namespace outferry {

inline const char* name_of(ParkedState state) {
  return state == ParkedState::dead ? "dead" : state == ParkedState::held ? "held" : "retrying";
}

struct ParkedFilter {
  std::optional<std::string> pipeline;
  std::vector<ParkedState> states;  // empty for any
  std::vector<std::string> ids;     // empty for any
  std::optional<std::string> key;
};

struct ParkedEvent {
  std::string_view pipeline;
  std::string_view state;
  std::int64_t attempts;
  std::string_view last_error;
  Timestamp parked_at;
  std::int64_t held_behind;  // later events of its key
  std::string_view intent;   // "retry" or "discard" while a relay has yet to apply that request
  Record record;
};

// Whether to read an event's payload and headers.
enum class Content : std::uint8_t { omit, include };

struct ParkedTotals {
  std::int64_t retrying = 0;
  std::int64_t held = 0;
  std::int64_t dead = 0;
  bool is_capped = false;  // one of the three counts stopped at Backlog::exact_up_to
  std::optional<Timestamp> oldest_retrying;
};

struct ParkedMatches {
  struct Match {
    std::string id;
    std::string topic;
    std::optional<std::string> key;
    Timestamp created_at;
    ParkedState state;
    std::int64_t attempts;
    std::string last_error;
  };

  std::vector<Match> events;
  bool is_complete = true;  // every parked event was looked at
};

// Parked events as operators see them. Only a lease's holder changes them, so an operator stores a request,
// called an intent, which the holder applies.
class ParkedEvents {
 public:
  virtual ~ParkedEvents() = default;

  // Calls `use` for each event, oldest first. The event's views last only for that call.
  virtual void visit(const ParkedFilter& filter, Content content, std::int64_t limit,
                     const std::function<void(const ParkedEvent&)>& use) = 0;
  virtual std::int64_t count(const ParkedFilter& filter) = 0;
  virtual ParkedTotals totals(const std::string& pipeline) = 0;

  // Finds, in bounded time, events whose id or key is `text`. Of many matches, `preferred_ids` are kept
  // first.
  virtual ParkedMatches search(const std::string& pipeline, const std::string& text,
                               const std::vector<std::string>& preferred_ids) = 0;

  // The seq and id of each event in that range that the pipeline's shards have parked.
  virtual std::set<std::pair<std::int64_t, std::string>> between(const std::string& pipeline,
                                                                 std::int64_t first_seq,
                                                                 std::int64_t last_seq) = 0;

  // Stores an intent for each matching event. A discard replaces a waiting retry. A retry never replaces a
  // discard, since the relay may already have sent the key's next event.
  virtual void add_intents(const ParkedFilter& filter, Intent::Action action) = 0;
  virtual std::int64_t count_intents(const std::string& pipeline) = 0;
  // How many of the events have a waiting discard.
  virtual std::int64_t count_discarding(const ParkedFilter& filter) = 0;
};

}  // namespace outferry

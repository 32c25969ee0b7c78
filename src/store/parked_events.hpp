#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/ledger.hpp"
#include "store/parked_filter.hpp"

namespace outferry {

struct ParkedEvent {
  ParkedRef ref;
  std::string_view state;
  std::int64_t attempts = 0;
  std::string_view last_error;
  Timestamp parked_at;
  std::int64_t next_try_us = 0;  // of a dead event, when it died
  std::int64_t held_behind = 0;  // later events of its key
  std::string_view intent;       // "retry" or "discard" while a relay has yet to apply that request
  Record record;
};

// A part of a list.
struct ParkedPage {
  std::int64_t limit;
  std::optional<ParkedRef> after;
};

// Particular parked events: the ascending ordinals of each pipeline and lease.
using ParkedSet = std::map<std::pair<std::string, std::int64_t>, std::vector<Ordinal>>;

// One death of a parked event. An event that is retried can die again.
struct Death {
  ParkedRef ref;
  std::int64_t at_us;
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
    ParkedRef ref;
    std::string id;
    std::string topic;
    std::string type;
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

  // Calls `use` for each event of the page, and returns where the next page begins, if there is one. An
  // event's views last only for that call.
  virtual std::optional<ParkedRef> visit(const ParkedFilter& filter, Content content, const ParkedPage& page,
                                         const std::function<void(const ParkedEvent&)>& use) = 0;
  // Like visit(), but for any number of events, and much quicker. An event has only its reference, state,
  // last error and creation time, and the start of its id, topic, key and type.
  virtual void skim(const ParkedFilter& filter, const std::function<void(const ParkedEvent&)>& use) = 0;
  virtual ParkedSet select(const ParkedFilter& filter) = 0;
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

  // Stores an intent for each of the events that is still in one of the states, and returns how many are. A
  // discard replaces a waiting retry. A retry never replaces a discard, since the relay may already have sent
  // the key's next event.
  virtual std::int64_t add_intents(const ParkedSet& events, const std::vector<ParkedState>& states,
                                   Intent::Action action) = 0;
  virtual std::int64_t count_intents(const std::string& pipeline) = 0;

  // Quicker than a page of such events, for when there are usually none.
  virtual bool awaits_dead_letters(const std::string& pipeline) = 0;
  virtual void note_dead_letters(const std::vector<Death>& sent) = 0;
};

}  // namespace outferry

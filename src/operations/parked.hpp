#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/store.hpp"

// Retrying, discarding and repairing parked events.
namespace outferry::operations {

// The events that an operator has named. An action needs exactly one of the three ways to name them.
struct ParkedChoice {
  std::optional<std::string> pipeline;
  std::vector<std::string> ids;
  std::optional<std::string> key;
  bool all = false;

  int ways() const { return int{!ids.empty()} + int{key.has_value()} + int{all}; }

  // The events that an action takes. An id may also name an event that is still being retried, but a key or
  // `all` takes only dead ones.
  ParkedFilter actionable() const;
};

struct QueuedAction {
  std::int64_t queued;
  std::int64_t too_late;  // events that cannot be retried, because a discard was queued first
};

// Queues the retry or the discard, for the pipeline's relay to apply.
QueuedAction queue_action(Store& store, const ParkedChoice& choice, Intent::Action action);

// One of the filter's ids that no parked event has, leaving out those in `excused`.
std::optional<std::string> find_missing_id(Store& store, const ParkedFilter& filter,
                                           const std::vector<std::string>& excused = {});

// Queues a retry, with a new payload, of the one dead event that the choice names by its id. `origin` names
// the payload in errors.
void queue_repair(Store& store, const ParkedChoice& choice, std::string payload, const std::string& origin);

}  // namespace outferry::operations

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operations/plan.hpp"
#include "store/store.hpp"

namespace outferry::operations {

// Retrying, discarding and repairing parked events.

// Gives the filter the states that an action takes, unless it has some: an event that is named may be dead or
// still being retried, but other selectors take only dead ones. Throws ConfigError unless the filter, or
// `all`, says which events are meant.
ParkedFilter actionable(ParkedFilter filter, bool all);

// Plans to queue the retry or the discard, for the pipeline's relay to apply.
Plan plan_intents(Store& store, ParkedFilter filter, Intent::Action action);

// How many of the events cannot be retried, because a discard was queued first.
std::int64_t count_discarding(Store& store, ParkedFilter filter);

// One of the filter's ids or refs that no parked event has, leaving out the ids in `excused`.
std::optional<std::string> find_missing(Store& store, const ParkedFilter& filter,
                                        const std::vector<std::string>& excused = {});

// Plans a retry, with a new payload, of the one dead event that the filter names. `origin` names the payload
// in errors.
Plan plan_repair(Store& store, ParkedFilter filter, std::string payload, const std::string& origin);

}  // namespace outferry::operations

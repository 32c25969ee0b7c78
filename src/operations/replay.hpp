#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "databases/database.hpp"
#include "operations/plan.hpp"
#include "replay/history.hpp"

namespace outferry::operations {

// What an operator asks to have sent again.
struct ReplayOrder {
  std::string pipeline;
  history::Filter filter;
  history::Archive archive;  // none for the outbox itself
};

struct ReplayPlan {
  Plan plan;
  std::int64_t parked = 0;  // selected, but left out
  // Set if pruning has removed the start of the range that was asked for, which the count alone would not
  // show.
  std::optional<std::string> warning;
};

// Counts the events, and plans to queue them for the pipeline's relay to send again.
ReplayPlan plan_replay(Session& session, const ReplayOrder& order);

// Plans to stop the replay and drop its parked events. Throws ConfigError if there is no such replay.
Plan plan_cancellation(Store& store, const ReplayId& id);

}  // namespace outferry::operations

#pragma once

#include <string>

#include "operations/plan.hpp"

namespace outferry::operations {

struct SkipPlan {
  Plan plan;
  std::int64_t parked = 0;  // events from before the time that are parked, and so not pending
};

// Plans to move the pipeline's position past its pending events that were created before `until`. The
// position stops at the first event that must be sent, so it may pass fewer than were counted. `timeout`
// limits each read.
SkipPlan plan_skip(Session& session, const std::string& pipeline, Timestamp until, Duration timeout);

}  // namespace outferry::operations

#pragma once

#include <string>

#include "operations/plan.hpp"

namespace outferry::operations {

// Both functions throw ConfigError if there is no such pipeline.

inline Plan plan_pause(Store& store, const std::string& pipeline, bool paused) {
  require_pipeline(store.pipelines(), pipeline);
  return {paused ? "pause" : "resume", "", {{pipeline, 0}}, [=](Session& session) {
            session.store().pipelines().set_paused(pipeline, paused);
            return ActionResult{};
          }};
}

// The removal is recorded afterwards, because only trying it shows whether it is refused.
inline ActionResult remove_pipeline(Session& session, const Actor& actor, const std::string& pipeline,
                                    bool force) {
  Store& store = session.store();
  require_pipeline(store.pipelines(), pipeline);
  const auto count = store.parked().count({.pipelines = {pipeline}});
  store.pipelines().remove(pipeline, force);
  return carry_out(session, actor,
                   {"remove", "its parked events", {{pipeline, count}}, [=](Session& /*same*/) {
                      return ActionResult{count};
                    }});
}

}  // namespace outferry::operations

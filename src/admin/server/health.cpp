#include "admin/server/health.hpp"

namespace outferry::admin {
namespace {

std::string cause_of_stall(const Snapshot& pipeline) {
  const Activity& activity = pipeline.activity;
  const auto& status = pipeline.report->status;
  if (!activity.obstacle.empty()) return activity.obstacle;
  if (activity.sink == SinkState::down) return "sink unavailable: " + activity.outage;
  if (!status.leader) return "no relay leads the pipeline, or one of its shards";
  if (!status.problem.empty()) return status.problem;
  if (activity.led_shards == 0) return "the leader, " + *status.leader + ", delivers nothing; see its log";
  if (status.retrying == 0) return "the sink has not answered";
  return activity.last_error.empty() ? "events are waiting to be retried"
                                     : "sends fail: " + activity.last_error;
}

}  // namespace

Health judge(const Snapshot& pipeline) {
  const Activity& activity = pipeline.activity;
  if (activity.wakefulness == Wakefulness::asleep) return {"asleep", true};
  const bool has_no_sample = !pipeline.report && pipeline.sample_error.empty();
  if (has_no_sample || activity.wakefulness == Wakefulness::not_started)
    return {"starting", false, activity.obstacle};
  if (pipeline.is_broken) return {"broken", false, pipeline.sample_error};
  if (!pipeline.sample_error.empty()) {
    // A pipeline that cannot start is missing from the database, and the relay knows why.
    const bool never_started = !pipeline.report && !activity.obstacle.empty();
    if (never_started) return {"blocked", false, activity.obstacle};
    return {"database_unavailable", false, pipeline.sample_error};
  }
  if (pipeline.report->paused) return {"paused", true};
  if (pipeline.is_stalled) return {"stalled", false, cause_of_stall(pipeline)};
  if (!activity.obstacle.empty()) return {"blocked", false, activity.obstacle};
  if (activity.sink == SinkState::down) return {"sink_unavailable", false, activity.outage};
  return {activity.led_shards > 0 ? "running" : "standby", true};
}

}  // namespace outferry::admin

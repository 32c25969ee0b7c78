#include "admin/server/endpoints.hpp"
#include "admin/server/health.hpp"
#include "admin/server/metrics.hpp"
#include "operations/json.hpp"
#include "support/units.hpp"

namespace outferry::admin {
namespace {

using operations::dump;
using operations::Json;
using operations::text_or_null;

using Milliseconds = std::chrono::milliseconds;

constexpr std::int64_t year_9999_ms = 253'402'300'799'000;

std::int64_t milliseconds_of(Timestamp time) {
  return std::chrono::floor<Milliseconds>(time).time_since_epoch().count();
}

Json describe_health(const Snapshot& pipeline) {
  const Health health = judge(pipeline);
  return {{"name", pipeline.name},
          {"state", health.state},
          {"ready", health.is_ready},
          {"problem", text_or_null(health.problem)}};
}

Response report_health(const Call& call, Status unless_ready) {
  Json list = Json::array();
  bool is_ready = true;
  for (const Snapshot& pipeline : call.samplers.snapshots(call.request)) {
    list.push_back(describe_health(pipeline));
    is_ready &= judge(pipeline).is_ready;
  }
  for (const TenantListing& listing : call.samplers.config.listings) {
    if (listing.tenants > 0 || call.request.parameter("pipeline")) continue;
    list.push_back({{"name", listing.block},
                    {"state", "blocked"},
                    {"ready", is_ready = false},
                    {"problem", listing.problem}});
  }
  return {dump({{"ready", is_ready}, {"pipelines", list}}), is_ready ? Status::ok : unless_ready};
}

Json describe_whole(const Snapshot& pipeline) {
  constexpr const char* sink_states[] = {"unknown", "up", "down"};
  const auto& drain_seconds = pipeline.outlook.drain_seconds;
  Json json = describe_health(pipeline);
  json.update({{"tenant", pipeline.tenant ? Json(pipeline.tenant->name) : Json()},
               {"idle", pipeline.activity.wakefulness == Wakefulness::idle},
               {"leading", pipeline.activity.led_shards > 0},
               {"sink", sink_states[static_cast<int>(pipeline.activity.sink)]},
               {"rate", pipeline.outlook.rate},
               {"drain_seconds", drain_seconds ? Json(*drain_seconds) : Json()},
               {"stale", !pipeline.sample_error.empty()},
               {"sample_age_seconds", operations::seconds(pipeline.report_age)},
               {"status", pipeline.report ? describe(*pipeline.report) : Json()}});
  return json;
}

}  // namespace

Response metrics(const Call& call) {
  const FormerTenants none;
  const auto& former = call.request.parameter("pipeline") ? none : call.samplers.former_tenants;
  return {render_metrics(call.samplers.snapshots(call.request), call.samplers.config, former), Status::ok,
          "text/plain; version=0.0.4; charset=utf-8"};
}

// Liveness passes as long as the process answers, because a restart cures no outage.
Response liveness(const Call& call) { return report_health(call, Status::ok); }

Response readiness(const Call& call) { return report_health(call, Status::unavailable); }

Response list_pipelines(const Call& call) {
  Json list = Json::array();
  for (const Snapshot& pipeline : call.samplers.snapshots(call.request))
    list.push_back(describe_whole(pipeline));
  return {dump({{"version", OUTFERRY_VERSION},
                {"time_ms", milliseconds_of(wall_time())},
                {"has_token", !call.api.settings().token.empty()},
                {"pipelines", list}})};
}

Response history(const Call& call) {
  const Milliseconds first(call.integer("after", 0, year_9999_ms).value_or(0) + 1);
  Json points = Json::array();
  for (const Trend::Point& point : call.sampler().history_after(Timestamp(first) - Duration(1))) {
    points.push_back({{"time_ms", milliseconds_of(point.time)},
                      {"rate", point.rate},
                      {"backlog", point.backlog},
                      {"oldest_seconds", operations::seconds(point.oldest)}});
  }
  return {dump({{"points", points}})};
}

Response confirm_token(const Call& /*call*/) { return {R"({"valid":true})"}; }

}  // namespace outferry::admin

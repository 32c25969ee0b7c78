#include "operations/reports.hpp"

#include <algorithm>
#include <span>
#include "operations/conditions.hpp"
#include "operations/json.hpp"
#include "support/encoding.hpp"
#include "support/json_validator.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::operations {
namespace {

// JSON is embedded byte for byte. Anything else goes in <name>_base64.
void append_member(std::string& object, std::string_view name, std::optional<std::string_view> bytes) {
  object.append(",\"").append(name);
  if (!bytes || JsonValidator().accepts(*bytes)) {
    object.append("\":").append(bytes.value_or("null"));
  } else {
    append_base64(object += R"(_base64":")", *bytes);
    object += '"';
  }
}

}  // namespace

Json describe(const PipelineReport& pipeline) {
  const auto& status = pipeline.status;
  Json shard_leaders = Json::array();
  for (const auto& leader : status.shard_leaders) shard_leaders.push_back(text_or_null(leader.value_or("")));
  // A broken pipeline's pending events are null, because zero would say that all is well.
  const auto unless_broken = [&](auto figure) { return pipeline.is_broken() ? Json() : Json(figure); };
  const auto& sink = pipeline.sink;
  const auto& scheduled = status.scheduled;
  Json conditions = Json::array();
  for (const Condition& each : find_conditions(pipeline))
    conditions.push_back({{"name", each.name}, {"message", each.message}, {"command", each.command}});
  return {{"name", pipeline.name},
          {"state", pipeline.state()},
          {"paused", pipeline.paused},
          {"leader", text_or_null(status.leader.value_or(""))},
          {"pending", unless_broken(status.pending.events)},
          {"pending_is_estimate", status.pending.is_estimate},
          {"oldest_pending_seconds", unless_broken(seconds(status.oldest_pending))},
          {"slot_lag_bytes", status.slot ? Json(status.slot->lag_bytes) : Json()},
          {"retained_wal_bytes", number_or_null(status.slot ? status.slot->retained_bytes : std::nullopt)},
          {"retrying", status.retrying},
          {"oldest_retrying_seconds", seconds(status.oldest_retrying)},
          {"held", status.held},
          {"dead", status.dead},
          {"parked_is_capped", status.parked_is_capped},
          {"queued_requests", status.intents},
          {"published", status.published},
          {"problem", text_or_null(pipeline.is_broken() ? pipeline.defect : status.problem)},
          {"shard_leaders", shard_leaders},
          {"unfinished_replays", status.replays},
          {"sink", text_or_null(sink.current)},
          {"previous_sink", text_or_null(sink.previous)},
          {"sink_changed_at", sink.changed_at ? Json(rfc3339(*sink.changed_at)) : Json()},
          {"scheduled", scheduled ? Json(scheduled->waiting) : Json()},
          {"scheduled_is_estimate", scheduled && scheduled->is_estimate},
          {"scheduled_overdue_seconds", scheduled ? Json(seconds(scheduled->overdue)) : Json()},
          {"hot_key", status.hot_key ? Json(*status.hot_key) : Json()},
          {"conditions", conditions}};
}

std::string pipelines_json(const std::vector<PipelineReport>& pipelines) {
  Json list = Json::array();
  for (const PipelineReport& pipeline : pipelines) list.push_back(describe(pipeline));
  return dump({{"pipelines", list}});
}

Json describe(const ParkedEvent& event) {
  const Record& record = event.record;
  return {{"pipeline", event.ref.pipeline},
          {"id", record.id},
          {"topic", record.topic},
          {"key", record.key ? Json(*record.key) : Json()},
          {"type", text_or_null(record.type)},
          {"content_type", text_or_null(record.content_type)},
          {"created_at", rfc3339(record.created_at)},
          {"parked_at", rfc3339(event.parked_at)},
          {"state", event.state},
          {"attempts", event.attempts},
          {"last_error", event.last_error},
          {"held", event.held_behind},
          {"queued_request", text_or_null(event.intent)},
          {"ref", event.ref.text()},
          {"resent_at", record.resend > 0 ? Json(rfc3339(Timestamp(Duration(record.resend)))) : Json()}};
}

std::string parked_event_json(const ParkedEvent& event, Content content) {
  const Record& record = event.record;
  auto text = dump(describe(event));
  if (content == Content::omit) return text;

  text.pop_back();
  append_member(text, "headers", record.headers.empty() ? "{}" : record.headers);
  if (record.oversize == 0) append_member(text, "payload", record.payload);
  return text + '}';
}

std::string repair_json(const Repair& repair) {
  auto text = dump({{"pipeline", repair.pipeline},
                    {"id", repair.id},
                    {"error", repair.error},
                    {"requested_at", rfc3339(repair.requested_at)},
                    {"applied_at", repair.applied_at ? Json(rfc3339(*repair.applied_at)) : Json()}});
  text.pop_back();
  append_member(text, "old_payload", repair.old_payload);
  append_member(text, "new_payload", repair.new_payload);
  return text + '}';
}

std::string replays_json(const std::vector<Replay>& replays) {
  Json list = Json::array();
  for (const Replay& replay : replays) {
    list.push_back({{"number", replay.id.number},
                    {"state", replay.state_name()},
                    {"done", replay.progress.events},
                    {"total", replay.total},
                    {"queued_at", rfc3339(replay.queued_at)},
                    {"filter", replay.selection.filter.describe()},
                    {"from", text_or_null(replay.selection.archive.place)},
                    {"last_error", text_or_null(replay.last_error)}});
  }
  return dump({{"replays", list}});
}

std::string queued_replay_json(const ReplayPlan& planned, const ActionResult& result) {
  return dump(
      {{"number", number_or_null(result.replay)}, {"events", result.events}, {"parked", planned.parked}});
}

std::string summary_json(const Summary& summary, std::size_t limit) {
  Json groups = Json::array();
  for (const ErrorGroup& group : std::span(summary.groups).first(std::min(limit, summary.groups.size()))) {
    groups.push_back(
        {{"group", group.id},
         {"pipeline", group.pipeline},
         {"state", group.state},
         {"topic", group.topic},
         {"type", text_or_null(group.type)},
         {"error", group.error},
         {"count", group.events},
         {"first_created_at", rfc3339(group.first_created_at)},
         {"last_created_at", rfc3339(group.last_created_at)},
         {"example",
          {{"id", group.example_id}, {"ref", group.example.text()}, {"last_error", group.example_error}}}});
  }
  return dump({{"total", summary.events},
               {"ungrouped", summary.ungrouped},
               {"has_more", summary.groups.size() > limit},
               {"groups", groups}});
}

std::string actions_json(const ActionPage& page) {
  Json list = Json::array();
  for (const Action& action : page.actions) {
    list.push_back(
        {{"request_id", action.request},
         {"at", rfc3339(action.at)},
         {"who", action.who},
         {"action", action.name},
         {"pipelines", action.pipelines.empty() ? Json::array() : Json(split(action.pipelines, ','))},
         {"selection", text_or_null(action.selection)},
         {"events", action.events},
         {"result", action.is_finished ? "done" : "unknown"}});
  }
  return dump({{"actions", list}, {"next", text_or_null(page.next.value_or(""))}});
}

Json describe(const Plan& plan) {
  return {{"action", plan.action},
          {"events", plan.events()},
          {"pipelines", plan.events_by_pipeline},
          {"selection", plan.selection}};
}

std::string action_json(const Plan& plan, const std::optional<ActionResult>& result) {
  Json json = describe(plan);
  json["dry_run"] = !result;
  if (result) json.update({{"events", result->events}, {"repeated", result->is_repeat}});
  return dump(json);
}

std::string erasure_json(const Erasure& erasure, bool dry_run) {
  return dump({{"dry_run", dry_run},
               {"scheduled", erasure.scheduled},
               {"outbox", erasure.outbox},
               {"parked", erasure.parked_events()},
               {"repairs", erasure.repairs},
               {"handover", erasure.handover},
               {"archive_table", erasure.archive_table},
               {"archive_files", erasure.archive_files},
               {"out_of_reach", erasure.out_of_reach},
               {"failures", erasure.failures}});
}

}  // namespace outferry::operations

#include "admin/reports.hpp"

#include "admin/json.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/schema.hpp"
#include "support/json_validator.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::admin {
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

Overview report_pipelines(const Database& database) {
  // So that one locked table does not keep the other pipelines' figures back for minutes.
  const sql::ConnectOptions options{.timeout = std::chrono::seconds(30)};
  auto connection = sql::connect_current(database, options);
  Overview overview{.why_sinks_are_unknown = sql::why_sinks_are_unreadable(database, *connection)};
  for (const auto& pipeline : sql::inspect_pipelines(database, *connection)) {
    PipelineReport report{.name = pipeline.name, .paused = pipeline.paused, .defect = pipeline.defect};
    try {
      if (pipeline.source) report.status = sql::read_status(*connection, pipeline.name, *pipeline.source);
    } catch (const std::exception& error) {
      report.defect = error.what();
      connection.reset();
      connection = sql::connect_current(database, options);
    }
    if (report.is_broken()) report.status = sql::read_ledger_status(*connection, pipeline.name);
    if (!overview.why_sinks_are_unknown) report.sink = sql::read_sink(database, *connection, pipeline.name);
    overview.pipelines.push_back(std::move(report));
  }
  return overview;
}

Json describe(const PipelineReport& pipeline) {
  const auto& status = pipeline.status;
  Json shard_leaders = Json::array();
  for (const auto& leader : status.shard_leaders) shard_leaders.push_back(text_or_null(leader.value_or("")));
  // Zero would say that all is well.
  const auto unless_broken = [&](auto figure) { return pipeline.is_broken() ? Json() : Json(figure); };
  const auto& sink = pipeline.sink;
  return {{"name", pipeline.name},
          {"state", pipeline.state()},
          {"paused", pipeline.paused},
          {"leader", text_or_null(status.leader.value_or(""))},
          {"pending", unless_broken(status.pending.events)},
          {"pending_is_estimate", status.pending.is_estimate},
          {"oldest_pending_seconds", unless_broken(seconds(status.oldest_pending))},
          {"slot_lag_bytes", number_or_null(status.pending.slot_lag_bytes)},
          {"retained_wal_bytes", number_or_null(status.pending.retained_wal_bytes)},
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
          {"sink_changed_at", sink.changed_at ? Json(rfc3339(*sink.changed_at)) : Json()}};
}

std::string pipelines_json(const std::vector<PipelineReport>& pipelines) {
  Json list = Json::array();
  for (const PipelineReport& pipeline : pipelines) list.push_back(describe(pipeline));
  return dump({{"pipelines", list}});
}

Json describe(const sql::ParkedEvent& event) {
  const Record& record = event.record;
  return {{"pipeline", event.pipeline},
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
          {"queued_request", text_or_null(event.intent)}};
}

std::string parked_event_json(const sql::ParkedEvent& event, sql::Content content) {
  const Record& record = event.record;
  auto text = dump(describe(event));
  if (content == sql::Content::omit) return text;

  text.pop_back();
  append_member(text, "headers", record.headers.empty() ? "{}" : record.headers);
  if (record.oversize == 0) append_member(text, "payload", record.payload);
  return text + '}';
}

std::string repair_json(const sql::Repair& repair) {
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

}  // namespace outferry::admin

#include <algorithm>
#include <limits>

#include "admin/server/endpoints.hpp"
#include "operations/json.hpp"
#include "operations/reports.hpp"
#include "operations/scheduled.hpp"
#include "operations/search.hpp"
#include "support/encoding.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"

namespace outferry::admin {
namespace {

using operations::dump;
using operations::Json;
using operations::text_or_null;

constexpr std::int64_t max_listed = 1000;
constexpr std::size_t max_shown_bytes = 256 << 10;

std::optional<ParkedRef> ref_in(const Call& call, std::string_view name) {
  const auto text = call.request.parameter(name);
  auto ref = text ? ParkedRef::parse(*text) : std::nullopt;
  if (text && !ref) throw Refusal(Status::bad_request, "`{}` must be an event's `ref`", name);
  return ref;
}

// Bytes are added as a string and never as embedded JSON, whose large numbers a browser would round.
void add_bytes(Json& json, const std::string& name, std::string_view bytes) {
  if (is_utf8(bytes)) {
    json[name] = bytes.substr(0, max_shown_bytes);
    return;
  }
  std::string encoded;
  append_base64(encoded, bytes.substr(0, max_shown_bytes));
  json[name + "_base64"] = encoded;
}

}  // namespace

Response list_parked(const Call& call) {
  const ParkedPage page{call.integer("limit", 1, max_listed).value_or(100), ref_in(call, "after")};
  ParkedFilter filter = call.parked_filter();
  filter.behind = ref_in(call, "behind");
  if (filter.states.empty() && filter.refs.empty() && !filter.behind) filter.states = {ParkedState::dead};
  Json events = Json::array();
  const auto next = call.store().parked().visit(filter, Content::omit, page, [&](const ParkedEvent& event) {
    events.push_back(operations::describe(event));
  });
  return {dump(
      {{"events", events}, {"has_more", next.has_value()}, {"next", next ? Json(next->text()) : Json()}})};
}

Response show_payload(const Call& call) {
  if (!call.request.parameter("ref")) call.text("id");
  const ParkedFilter filter = call.parked_filter();
  Json json;
  call.store().parked().visit(filter, Content::include, {1}, [&](const ParkedEvent& event) {
    const Record& record = event.record;
    const auto size = record.payload.value_or("").size();
    json = {{"id", record.id},
            {"bytes", record.oversize > 0 ? record.oversize : static_cast<std::int64_t>(size)},
            {"truncated", record.oversize > 0 || size > max_shown_bytes}};
    add_bytes(json, "headers", record.headers);
    if (record.payload) add_bytes(json, "payload", *record.payload);
  });
  if (json.is_null()) throw Refusal(Status::not_found, "no parked event has that id");
  return {dump(json)};
}

Response search(const Call& call) {
  const auto cursor = call.integer("cursor", 0, std::numeric_limits<std::int64_t>::max());
  const auto found = operations::search_events(call.pipeline(), *call.outbox, call.text("q"), cursor);
  Json events = Json::array();
  for (const auto& event : found.events) {
    events.push_back({{"id", event.id},
                      {"topic", event.topic},
                      {"key", event.key ? Json(*event.key) : Json()},
                      {"created_at", text_or_null(event.created_at)},
                      {"place", event.place},
                      {"may_be_discarded", event.place == "passed" && !found.knows_discards},
                      {"attempts", event.attempts},
                      {"last_error", text_or_null(event.last_error)},
                      {"type", text_or_null(event.type)},
                      {"ref", event.ref ? Json(event.ref->text()) : Json()},
                      {"due_at", event.due_at ? Json(rfc3339(*event.due_at)) : Json()}});
  }
  return {dump({{"events", events},
                {"complete", found.is_complete},
                {"next_cursor", found.next_cursor ? Json(*found.next_cursor) : Json()}})};
}

Response summarize(const Call& call) {
  const auto limit = call.integer("limit", 1, max_listed).value_or(100);
  return {operations::summary_json(operations::summarize_parked(call.store(), call.parked_filter()), limit)};
}

Response list_scheduled(const Call& call) {
  const auto limit = call.integer("limit", 1, max_listed).value_or(100);
  const ScheduleFilter filter = call.schedule_filter();
  return {operations::schedule_page_json(blaming_request([&] {
    Schedule& schedule = operations::require_schedule(call.outbox->source(), Schedule::Use::list);
    return operations::list_scheduled(schedule, filter, call.request.parameter("after"), limit);
  }))};
}

Response list_replays(const Call& call) {
  return {operations::replays_json(call.store().replays().list(call.pipeline().name))};
}

Response list_actions(const Call& call) {
  const auto limit = call.integer("limit", 1, max_listed).value_or(100);
  return {operations::actions_json(operations::list_actions(call.store(), {call.pipeline().name},
                                                            call.request.parameter("after"), limit))};
}

}  // namespace outferry::admin

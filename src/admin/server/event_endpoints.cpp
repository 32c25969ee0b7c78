#include <algorithm>
#include <limits>

#include "admin/server/endpoints.hpp"
#include "operations/json.hpp"
#include "operations/parked.hpp"
#include "operations/pipelines.hpp"
#include "operations/search.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry::admin {
namespace {

using operations::dump;
using operations::Json;
using operations::text_or_null;

constexpr std::int64_t max_listed = 1000;
constexpr std::size_t max_shown_bytes = 256 << 10;

ParkedState chosen_state(const Call& call) {
  const auto name = call.request.parameter("state").value_or("dead");
  for (const auto state : {ParkedState::dead, ParkedState::retrying, ParkedState::held}) {
    if (name == name_of(state)) return state;
  }
  throw Refusal(Status::bad_request, "`state` must be dead, retrying or held");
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

Response done(const Call& call, std::string_view action, const Json& result, Status status) {
  call.sampler().monitor().log(log::Level::info, fmt::format("{}, through the API", action));
  call.sampler().hurry();
  return {dump(result), status};
}

Response queue_intent(const Call& call, Intent::Action action) {
  const auto all = call.request.parameter("all");
  const operations::ParkedChoice choice{call.pipeline().name, call.request.all("id"),
                                        call.request.parameter("key"), all.has_value()};
  if (choice.ways() != 1 || all.value_or("true") != "true") {
    throw Refusal(Status::bad_request, "choose the events in one way: by `id`, by `key` or with `all=true`");
  }
  const auto [queued, too_late] = operations::queue_action(call.store(), choice, action);
  if (queued == 0 && too_late > 0)
    throw Refusal(Status::conflict, "a discard was queued first, and is final");
  if (queued == 0 && !all) throw Refusal(Status::not_found, "no dead or retrying event matches");

  const bool retries = action == Intent::Action::retry;
  const auto& query = call.request.parameters;
  const auto chosen = query.find(all ? "all" : choice.key ? "key" : "id");
  return done(
      call,
      fmt::format("{} queued for {} of the parked events ({}={}{})", retries ? "retry" : "discard", queued,
                  chosen->first, printable(chosen->second[0]), chosen->second.size() > 1 ? ", ..." : ""),
      {{"queued", queued}}, Status::accepted);
}

Response set_paused(const Call& call, bool paused) {
  operations::set_paused(call.store(), call.pipeline().name, paused);
  return done(call, paused ? "paused" : "resumed", {{"paused", paused}}, Status::ok);
}

}  // namespace

Response list_parked(const Call& call) {
  const auto limit = call.integer("limit", 1, max_listed).value_or(100);
  Json events = Json::array();
  bool has_more = false;
  const ParkedFilter filter{
      call.pipeline().name, {chosen_state(call)}, call.request.all("id"), call.request.parameter("key")};
  call.store().parked().visit(filter, Content::omit, limit + 1, [&](const ParkedEvent& event) {
    has_more = std::ssize(events) == limit;
    if (!has_more) events.push_back(operations::describe(event));
  });
  return {dump({{"events", events}, {"has_more", has_more}})};
}

Response show_payload(const Call& call) {
  const ParkedFilter filter{.pipeline = call.pipeline().name, .ids = {call.text("id")}};
  Json json;
  call.store().parked().visit(filter, Content::include, 1, [&](const ParkedEvent& event) {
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
                      {"attempts", event.attempts},
                      {"last_error", text_or_null(event.last_error)}});
  }
  return {dump({{"events", events},
                {"complete", found.is_complete},
                {"next_cursor", found.next_cursor ? Json(*found.next_cursor) : Json()}})};
}

Response retry(const Call& call) { return queue_intent(call, Intent::Action::retry); }
Response discard(const Call& call) { return queue_intent(call, Intent::Action::discard); }
Response pause_pipeline(const Call& call) { return set_paused(call, true); }
Response resume_pipeline(const Call& call) { return set_paused(call, false); }

}  // namespace outferry::admin

#include <utility>

#include "admin/server/endpoints.hpp"
#include "operations/json.hpp"
#include "operations/parked.hpp"
#include "operations/pipelines.hpp"
#include "operations/replay.hpp"
#include "operations/scheduled.hpp"
#include "operations/selectors.hpp"
#include "support/text.hpp"

namespace outferry::admin {
namespace {

using operations::ActionResult;
using operations::Plan;

bool is_true(const Call& call, std::string_view name) {
  const auto value = call.request.parameter(name);
  if (value && value != "true") throw Refusal(Status::bad_request, "`{}` must be `true`, or left out", name);
  return value.has_value();
}

// The token is shared, so a name is only what the caller or a proxy in front of it says.
operations::Actor actor_of(const Call& call) {
  operations::Actor actor{"API client " + call.request.client, call.request.parameter("request_id")};
  if (const auto user = call.request.header("x-forwarded-user"))
    actor.who += fmt::format(" (for {})", printable(*user, 100));
  if (const auto key = call.request.header("idempotency-key"); key && !actor.request) actor.request = *key;
  if (!actor.request) actor.request = call.request.parameter("confirm");
  return actor;
}

std::string describe_done(const Plan& plan, const ActionResult& result) {
  if (plan.action == "pause" || plan.action == "resume") return plan.action + "d";
  const auto events = fmt::format("{} ({})", operations::counted(result.events, "event"), plan.selection);
  return plan.action == operations::unschedule_action ? "cancelled " + events
                                                      : plan.action + " queued for " + events;
}

ActionResult carry_out_logging(const Call& call, const Plan& plan) {
  const auto actor = actor_of(call);
  auto result = operations::carry_out(call.outbox->session(), actor, plan);
  const auto what = describe_done(plan, result);
  if (!result.is_repeat)
    call.sampler().monitor().log(log::Level::info,
                                 fmt::format("{}, through the API, by {}", what, actor.who));
  if (result.why_unrecorded) call.sampler().monitor().log(log::Level::warn, *result.why_unrecorded);
  call.sampler().hurry();
  return result;
}

// A preview acts once even where actions are not recorded.
ActionResult carry_out_preview(const Call& call, const std::string& token, std::string_view action) {
  for (const auto& [name, values] : call.request.parameters) {
    if (name != "confirm" && name != "pipeline" && name != "request_id")
      throw Refusal(Status::bad_request, "`confirm` takes what its dry run showed, so leave out `{}`", name);
  }
  const auto preview = call.api.previews().find(token);
  if (!preview || preview->plan.action != action || preview->pipeline != call.sampler().identity()) {
    throw Refusal(Status::conflict,
                  "this relay does not know that confirmation, or has forgotten it; nothing was done, so "
                  "make a new dry run");
  }
  const std::lock_guard lock(preview->mutex);
  if (auto earlier = preview->result) {
    earlier->is_repeat = true;
    return *earlier;
  }
  if (std::exchange(preview->was_begun, true))
    throw operations::UnknownResult(
        "the result is unknown: this confirmation was used, and the {} was cut short", action);
  auto result = carry_out_logging(call, preview->plan);
  preview->result = result;
  return result;
}

Response accepted(const ActionResult& result) {
  operations::Json json{{"queued", result.events}};
  if (result.replay) json["replay"] = *result.replay;
  if (result.is_repeat) json["repeated"] = true;
  if (result.why_unrecorded) json["warning"] = *result.why_unrecorded;
  return {operations::dump(json), Status::accepted};
}

// What all actions on events share: a dry run, its confirmation, and repeats.
Response act(const Call& call, std::string_view action, const std::function<Plan()>& make_plan) {
  const bool dry_run = is_true(call, "dry_run");
  if (const auto earlier =
          blaming_request([&] { return operations::find_repeat(call.store(), actor_of(call), action); });
      earlier && !dry_run)
    return accepted(*earlier);
  if (const auto token = call.request.parameter("confirm"))
    return accepted(carry_out_preview(call, *token, action));
  Plan plan = blaming_request(make_plan);
  if (!dry_run) return accepted(carry_out_logging(call, plan));
  operations::Json json = describe(plan);
  json["confirm"] = call.api.previews().add(call.sampler().identity(), std::move(plan));
  return {operations::dump(json)};
}

Response queue_intents(const Call& call, Intent::Action action) {
  return act(call, action == Intent::Action::retry ? "retry" : "discard", [&] {
    const bool all = is_true(call, "all");
    const auto filter = operations::actionable(call.parked_filter(), all);
    if (all && filter.has_selectors())
      throw Refusal(Status::bad_request, "give selectors or `all`, not both");
    Plan plan = operations::plan_intents(call.store(), filter, action);
    if (plan.events() > 0) return plan;
    if (operations::count_discarding(call.store(), filter) > 0)
      throw Refusal(Status::conflict, "a discard was queued first, and is final");
    if (!all) throw Refusal(Status::not_found, "no dead or retrying event matches");
    plan.events_by_pipeline[call.pipeline().name] = 0;
    return plan;
  });
}

Response set_paused(const Call& call, bool paused) {
  const Plan plan = operations::plan_pause(call.store(), call.pipeline().name, paused);
  if (!blaming_request([&] { return operations::find_repeat(call.store(), actor_of(call), plan.action); }))
    carry_out_logging(call, plan);
  return {operations::dump({{"paused", paused}})};
}

}  // namespace

Response retry(const Call& call) { return queue_intents(call, Intent::Action::retry); }
Response discard(const Call& call) { return queue_intents(call, Intent::Action::discard); }
Response pause_pipeline(const Call& call) { return set_paused(call, true); }
Response resume_pipeline(const Call& call) { return set_paused(call, false); }

Response repair(const Call& call) {
  return act(call, "repair", [&] {
    if (call.request.body_bytes > Repairs::max_payload_bytes)
      throw Refusal(Status::content_too_large, "a payload may have {} bytes at most",
                    Repairs::max_payload_bytes);
    auto payload = call.request.read_body();
    ParkedFilter filter = call.parked_filter();
    filter.states = {ParkedState::dead};
    filter.awaits_discard = false;
    if (filter.names_events() && call.store().parked().count(filter) == 0)
      throw Refusal(Status::not_found, "no dead event matches, or it is being discarded");
    return operations::plan_repair(call.store(), filter, std::move(payload), "the body");
  });
}

Response queue_replay(const Call& call) {
  return act(call, "replay", [&] {
    Options options = call.selectors();
    const auto filter = operations::take_event_filter(options, {}, call.store().now());
    if (filter.is_empty() && !is_true(call, "all"))
      throw Refusal(Status::bad_request, "choose the events, such as with `since`, or give `all=true`");
    auto planned = operations::plan_replay(call.outbox->session(), {call.pipeline().name, filter});
    if (planned.warning) planned.plan.selection += ". " + *planned.warning;
    return planned.plan;
  });
}

Response unschedule(const Call& call) {
  return act(call, operations::unschedule_action, [&] {
    const bool all = is_true(call, "all");
    const ScheduleFilter filter = call.schedule_filter();
    operations::require_clear_choice(filter, all);
    Plan plan =
        operations::plan_unscheduling(call.store(), call.outbox->source(), call.pipeline().source, filter);
    if (plan.events() == 0 && !all)
      throw Refusal(Status::not_found, "no scheduled event matches; it may have fallen due");
    return plan;
  });
}

Response cancel_replay(const Call& call) {
  return act(call, "cancel", [&] {
    call.text("replay");
    return operations::plan_cancellation(
        call.store(), {call.pipeline().name, call.integer("replay", 1, 1'000'000'000).value_or(0)});
  });
}

}  // namespace outferry::admin

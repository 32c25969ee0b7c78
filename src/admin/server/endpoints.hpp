#pragma once

#include <cstdint>

#include "admin/server/api.hpp"
#include "sources/schedule.hpp"

namespace outferry::admin {

// A request that has passed the guards.
struct Call {
  const Api& api;
  const Samplers& samplers;
  const Request& request;
  const OutboxConnection* outbox = nullptr;  // the chosen pipeline's, if the route asks for one

  const Sampler& sampler() const { return samplers.chosen(request); }
  const Pipeline& pipeline() const { return sampler().pipeline(); }

  Store& store() const { return outbox->store(); }

  // text() refuses a missing parameter. integer() refuses one that is no whole number in the range.
  std::string text(std::string_view name) const;
  std::optional<std::int64_t> integer(std::string_view name, std::int64_t min, std::int64_t max) const;

  // The parameters, for operations/selectors.hpp to take.
  Options selectors() const;
  // The chosen pipeline's events that the parameters select. It has states only if `state` is given.
  ParkedFilter parked_filter() const;
  ScheduleFilter schedule_filter() const;
};

// Runs work whose ConfigError is the fault of the request's parameters.
template <typename Work>
auto blaming_request(Work work) {
  try {
    return work();
  } catch (const ConfigError& error) {
    throw Refusal(Status::bad_request, "{}", error.what());
  }
}

// status_endpoints.cpp: from memory.
Response metrics(const Call& call);
Response liveness(const Call& call);
Response readiness(const Call& call);
Response list_pipelines(const Call& call);
Response history(const Call& call);
Response confirm_token(const Call& call);

// event_endpoints.cpp: from the database.
Response list_parked(const Call& call);
Response show_payload(const Call& call);
Response search(const Call& call);
Response summarize(const Call& call);
Response list_scheduled(const Call& call);
Response list_replays(const Call& call);
Response list_actions(const Call& call);

// action_endpoints.cpp: changes.
Response repair(const Call& call);
Response queue_replay(const Call& call);
Response cancel_replay(const Call& call);
Response retry(const Call& call);
Response discard(const Call& call);
Response unschedule(const Call& call);
Response pause_pipeline(const Call& call);
Response resume_pipeline(const Call& call);

}  // namespace outferry::admin

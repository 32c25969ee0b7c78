#include "operations/parked.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "support/file.hpp"
#include "support/json_validator.hpp"
#include "support/text.hpp"

namespace outferry::operations {
namespace {

constexpr std::int64_t max_events_with_given_ids = 1'000'000;

bool is_json_type(std::string_view content_type) {
  const auto type = lowercase(trim(content_type.substr(0, content_type.find(';'))));
  return type.ends_with("/json") || type.ends_with("+json");
}

}  // namespace

ParkedFilter actionable(ParkedFilter filter, bool all) {
  const int ways = int{filter.names_events()} + int{!filter.events.keys.empty()} + int{all};
  if (ways > 1) throw ConfigError("choose the events in one way: by ids, by --key or with --all");
  if (!all && !filter.has_selectors()) {
    throw ConfigError(
        "choose the events: by ids, by --key, by a selector such as --type or --error, or with --all");
  }
  if (!filter.states.empty()) return filter;
  filter.states = {ParkedState::dead};
  if (filter.names_events()) filter.states.push_back(ParkedState::retrying);
  return filter;
}

Plan plan_intents(Store& store, ParkedFilter filter, Intent::Action action) {
  const bool retries = action == Intent::Action::retry;
  if (retries && std::ranges::count(filter.states, ParkedState::held) > 0) {
    throw ConfigError(
        "a held event cannot be retried ahead of its key; it is sent once the event before it is retried or "
        "discarded");
  }
  if (retries) filter.awaits_discard = false;
  const auto events = std::make_shared<const ParkedSet>(store.parked().select(filter));
  Plan plan{retries ? "retry" : "discard", filter.describe()};
  for (const auto& [lease, ordinals] : *events) plan.events_by_pipeline[lease.first] += std::ssize(ordinals);
  plan.work = [events, states = filter.states, action](Session& session) {
    return ActionResult{session.store().parked().add_intents(*events, states, action)};
  };
  return plan;
}

std::int64_t count_discarding(Store& store, ParkedFilter filter) {
  filter.awaits_discard = true;
  return store.parked().count(filter);
}

std::optional<std::string> find_missing(Store& store, const ParkedFilter& filter,
                                        const std::vector<std::string>& excused) {
  if (!filter.names_events()) return std::nullopt;
  auto ids = filter.events.ids;
  std::set<ParkedRef> refs(filter.refs.begin(), filter.refs.end());
  for (const auto& id : excused) ids.erase(id);
  store.parked().visit(filter, Content::omit, {max_events_with_given_ids}, [&](const ParkedEvent& event) {
    ids.erase(std::string(event.record.id));
    refs.erase(event.ref);
  });
  if (!ids.empty()) return fmt::format("id \"{}\"", printable(*ids.begin()));
  return refs.empty() ? std::nullopt : std::optional("ref " + printable(refs.begin()->text()));
}

Plan plan_repair(Store& store, ParkedFilter filter, std::string payload, const std::string& origin) {
  if (filter.events.ids.size() + filter.refs.size() != 1)
    throw ConfigError("--payload repairs one event; give its id alone");
  filter.states = {ParkedState::dead};
  Plan plan{"repair"};
  ParkedFilter only{.states = filter.states};
  const auto more = store.parked().visit(filter, Content::omit, {1}, [&](const ParkedEvent& event) {
    if (event.intent == "discard") throw Error("the event is already being discarded; nothing was changed");
    if (event.record.oversize > 0) {
      throw Error(
          "the event was too large to read, headers and all; raise max_event_bytes and retry it, or discard "
          "it");
    }
    only.refs = {event.ref};
    plan.selection = "id " + printable(event.record.id);
    if (!is_json_type(event.record.content_type)) return;
    payload = std::string(without_byte_order_mark(payload));
    if (!JsonValidator().accepts(payload)) {
      throw ConfigError("{} is not one JSON value in UTF-8, which the event's content type {} calls for",
                        origin, printable(event.record.content_type));
    }
  });
  if (only.refs.empty()) throw Error("the event is still being retried; it can be repaired once it is dead");
  if (more)
    throw ConfigError("{} dead events have this id; choose one with --pipeline or --ref",
                      store.parked().count(filter));
  plan.events_by_pipeline[only.refs[0].pipeline] = 1;
  plan.work = [only, payload = std::move(payload)](Session& session) {
    session.store().repairs().add(only, payload);
    return ActionResult{1};
  };
  return plan;
}

}  // namespace outferry::operations

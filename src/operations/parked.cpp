#include "operations/parked.hpp"

#include <set>

#include "support/json_validator.hpp"
#include "support/text.hpp"

namespace outferry::operations {
namespace {

constexpr std::int64_t max_events_with_given_ids = 1'000'000;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_json_type(std::string_view content_type) {
  const auto type = lowercase(trim(content_type.substr(0, content_type.find(';'))));
  return type.ends_with("/json") || type.ends_with("+json");
}

}  // namespace

ParkedFilter ParkedChoice::actionable() const {
  ParkedFilter filter{pipeline, {ParkedState::dead}, ids, key};
  if (!ids.empty()) filter.states.push_back(ParkedState::retrying);
  return filter;
}

QueuedAction queue_action(Store& store, const ParkedChoice& choice, Intent::Action action) {
  const ParkedFilter filter = choice.actionable();
  const auto too_late = action == Intent::Action::retry ? store.parked().count_discarding(filter) : 0;
  const auto found = store.parked().count(filter);
  store.parked().add_intents(filter, action);
  return {std::max<std::int64_t>(found - too_late, 0), too_late};
}

std::optional<std::string> find_missing_id(Store& store, const ParkedFilter& filter,
                                           const std::vector<std::string>& excused) {
  if (filter.ids.empty()) return std::nullopt;
  std::set<std::string> missing(filter.ids.begin(), filter.ids.end());
  for (const auto& id : excused) missing.erase(id);
  store.parked().visit(filter, Content::omit, max_events_with_given_ids,
                       [&](const ParkedEvent& event) { missing.erase(std::string(event.record.id)); });
  return missing.empty() ? std::nullopt : std::optional(*missing.begin());
}

void queue_repair(Store& store, const ParkedChoice& choice, std::string payload, const std::string& origin) {
  const ParkedFilter filter{choice.pipeline, {ParkedState::dead}, choice.ids};
  const auto count = store.parked().count(filter);
  if (count == 0) throw Error("the event is still being retried; it can be repaired once it is dead");
  if (count > 1) throw ConfigError("{} dead events have this id; choose one with --pipeline", count);
  store.parked().visit(filter, Content::omit, 1, [&](const ParkedEvent& event) {
    if (event.record.oversize > 0) {
      throw Error(
          "the event was too large to read, headers and all; raise max_event_bytes and retry it, or discard "
          "it");
    }
    if (!is_json_type(event.record.content_type)) return;
    if (payload.starts_with(byte_order_mark)) payload.erase(0, byte_order_mark.size());
    if (!JsonValidator().accepts(payload)) {
      throw ConfigError("{} is not one JSON value in UTF-8, which the event's content type {} calls for",
                        origin, printable(event.record.content_type));
    }
  });
  store.repairs().add(filter, payload);
}

}  // namespace outferry::operations

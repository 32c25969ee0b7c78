#include "operations/search.hpp"

#include <algorithm>
#include <tuple>

#include "routing/router.hpp"
#include "sources/search.hpp"
#include "support/moment.hpp"
#include "support/units.hpp"

namespace outferry::operations {
namespace {

bool is_filtered_out(const Pipeline& pipeline, const FoundEvent& event) {
  Batch batch;
  batch.events.push_back({{.id = event.id, .topic = event.topic, .key = event.key, .type = event.type}});
  Router(pipeline.route, pipeline.destination->traits(), "", pipeline.max_event_bytes).route(batch);
  return batch.events[0].skipped;
}

SearchPage search_outbox(const Pipeline& pipeline, const OutboxConnection& outbox, const std::string& text,
                         std::optional<std::int64_t> cursor) {
  EventSearch* search = outbox.source().features().search;
  if (search == nullptr) return {.is_complete = false};
  auto positions = resume_positions(outbox.store().leases(), pipeline.name, outbox.source());
  if (positions.empty()) throw Error("the pipeline is not in the database yet");
  return search->search({pipeline.name, std::move(positions), text, cursor});
}

}  // namespace

// The outbox is searched before the parked events, which is the order in which events move. So an event that
// a position had passed, and that is not parked afterwards, is done.
SearchResult search_events(const Pipeline& pipeline, const OutboxConnection& outbox, const std::string& text,
                           std::optional<std::int64_t> cursor) {
  const SearchPage page = search_outbox(pipeline, outbox, text, cursor);
  // The ids that the outbox showed are preferred, so that none of them is missed and taken for delivered.
  std::vector<std::string> ids{text};
  for (const FoundEvent& event : page.events) ids.push_back(event.id);
  const ParkedMatches parked = outbox.store().parked().search(pipeline.name, text, ids);

  SearchResult result{.is_complete = page.is_complete && parked.is_complete, .next_cursor = page.next_cursor};
  for (const auto& event : parked.events) {
    result.events.push_back({event.id, event.topic, event.key, rfc3339(event.created_at),
                             name_of(event.state), event.attempts, event.last_error, event.type, event.ref});
  }
  Drops& drops = outbox.store().drops();
  const bool is_managed = !pipeline.source.user_table;
  result.knows_discards = !is_managed || !drops.why_unreadable();
  const auto place_of = [&](const FoundEvent& event) -> std::string {
    if (is_filtered_out(pipeline, event)) return "filtered";
    if (!event.is_passed) return "pending";
    if (!parked.is_complete) return "unknown";
    if (!is_managed) return event.is_set_aside ? "discarded" : "passed";
    return (result.knows_discards ? drops.find(pipeline.name, event.number) : std::nullopt)
        .value_or("passed");
  };
  // The outbox gave the newest first.
  for (auto event = page.events.rbegin(); event != page.events.rend(); ++event) {
    if (std::ranges::count(parked.events, event->id, &ParkedMatches::Match::id) > 0) continue;
    result.events.push_back({.id = event->id,
                             .topic = event->topic,
                             .key = event->key,
                             .created_at = event->created_at,
                             .place = place_of(*event),
                             .type = event->type});
  }
  // Of events with one time, those that are done come before the parked ones, and pending ones last, as
  // within one key.
  std::ranges::stable_sort(result.events, {}, [](const SearchResult::Match& event) {
    return std::tuple(parse_utc_timestamp(event.created_at), event.place == "pending", event.ref);
  });
  return result;
}

}  // namespace outferry::operations

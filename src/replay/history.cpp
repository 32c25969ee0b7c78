#include "replay/history.hpp"

#include <utility>

#include "history/archive_reader.hpp"

namespace outferry::replay {

history::StoredEvents& require_history(Source& source) {
  if (auto* events = source.features().history) return *events;
  throw ConfigError("this outbox keeps no past events to read");
}

ReplayHistory::ReplayHistory(Store& store, Source& source, const std::string& pipeline,
                             const history::Selection& selection)
    : store_(store),
      pipeline_(pipeline),
      selected_(selection.archive.is_path() ? history::open_archive(selection, store_.outbox_id())
                                            : require_history(source).open(selection)) {}

history::Page ReplayHistory::read(std::int64_t after, BatchLimits limits, std::int64_t max_event_bytes) {
  return without_parked(selected_->read(after, limits, max_event_bytes));
}

history::Page ReplayHistory::skim(std::int64_t after) { return without_parked(selected_->skim(after)); }

history::Page ReplayHistory::without_parked(history::Page page) {
  auto& events = page.batch.events;
  if (events.empty()) return page;
  const auto parked = store_.parked().between(pipeline_, events.front().record.seq, events.back().record.seq);
  if (parked.empty()) return page;
  parked_ += static_cast<std::int64_t>(std::erase_if(events, [&](const Event& event) {
    return parked.contains({event.record.seq, std::string(event.record.id)});
  }));
  return page;
}

EventCount count_events(history::HistoryReader& events, std::int64_t after) {
  EventCount count;
  for (history::Page page{.reached = after}; !page.is_last;) {
    page = events.skim(page.reached);
    if (page.batch.events.empty()) continue;
    if (count.events == 0) count.first_seq = page.batch.events.front().record.seq;
    count.last_seq = page.batch.events.back().record.seq;
    count.events += std::ssize(page.batch.events);
  }
  return count;
}

EventCount count_events(Store& store, Source& source, const std::string& pipeline,
                        const history::Selection& selection) {
  ReplayHistory history(store, source, pipeline, selection);
  EventCount count = count_events(history, selection.first_seq - 1);
  count.parked = history.parked();
  return count;
}

}  // namespace outferry::replay

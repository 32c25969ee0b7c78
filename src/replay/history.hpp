#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "history/stored_events.hpp"
#include "store/store.hpp"

namespace outferry::replay {

// Throws ConfigError if the source keeps no past events.
history::StoredEvents& require_history(Source& source);

// The events that a replay sends: those of its selection, less the ones that the pipeline has parked. Sending
// a parked event would be its first delivery, ahead of the dead event that it waits for.
class ReplayHistory final : public history::HistoryReader {
 public:
  // The arguments must outlive the object.
  ReplayHistory(Store& store, Source& source, const std::string& pipeline,
                const history::Selection& selection);

  history::Page read(std::int64_t after, BatchLimits limits, std::int64_t max_event_bytes) override;
  history::Page skim(std::int64_t after) override;

  // How many events have been left out so far.
  std::int64_t parked() const { return parked_; }

 private:
  history::Page without_parked(history::Page page);

  Store& store_;
  const std::string& pipeline_;
  std::unique_ptr<history::HistoryReader> selected_;
  std::int64_t parked_ = 0;
};

struct EventCount {
  std::int64_t events = 0;
  std::int64_t parked = 0;  // selected, but left out
  std::int64_t first_seq = 0;
  std::int64_t last_seq = 0;
};

// Counts a reader's events after this seq.
EventCount count_events(history::HistoryReader& events, std::int64_t after);

// Counts the events that a replay would send. Reads every archive file that the selection needs, so it throws
// if one of them is damaged.
EventCount count_events(Store& store, Source& source, const std::string& pipeline,
                        const history::Selection& selection);

}  // namespace outferry::replay

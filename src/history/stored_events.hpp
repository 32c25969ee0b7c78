#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "history/history_reader.hpp"
#include "history/selection.hpp"

namespace outferry::history {

// Ranges of sequence numbers, each from its first to its last.
using SeqRanges = std::map<std::int64_t, std::int64_t>;

// The events that an outbox still has, whether they were delivered or not. Each has a sequence number, `seq`.
class StoredEvents {
 public:
  virtual ~StoredEvents() = default;

  // Reads the outbox or its archive table, as the selection says. The selection must outlive the reader.
  virtual std::unique_ptr<HistoryReader> open(const Selection& selection) = 0;

  // Gives an oversize record the payload and headers that were left unread, if its event is still stored.
  // `archive` says whether to look in the archive table.
  virtual void read_content(const Archive& archive, Record& record, Batch& owner) = 0;

  // Deletes those of the events with these ascending numbers that have the key, delivered or not. `archive`
  // says whether to look in the archive table.
  virtual void remove(const Archive& archive, std::span<const std::int64_t> seqs, const std::string& key) = 0;

  // Returns once no event that was deleted before this call can still be on its way into an archive.
  virtual void wait_for_archivers() = 0;

  // When the event with the lowest seq was created. Empty if there are no events.
  virtual std::optional<Timestamp> first_event_time() = 0;

  // The highest sequence numbers, in ascending order.
  virtual std::vector<std::int64_t> newest_seqs(std::int64_t count) = 0;

  // The first events within the ranges. Batch::more says whether a limit cut the read short.
  virtual Batch read_ranges(const SeqRanges& ranges, BatchLimits limits, std::int64_t max_event_bytes) = 0;
};

}  // namespace outferry::history

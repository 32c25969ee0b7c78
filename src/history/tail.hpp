#pragma once

#include <cstdint>

#include "history/stored_events.hpp"

namespace outferry::history {

// Follows an outbox by plain reads: no lock, no write, no state in the database. A Tail is for watching
// events, and must never be used to deliver them: it remembers only a limited number of the gaps in the
// sequence, where an open transaction may yet commit.
class Tail {
 public:
  // Starts after all that is committed now.
  explicit Tail(StoredEvents& events);

  // The events that have committed since the last call. After an exception, go on with a new connection.
  Batch read(StoredEvents& events, std::int64_t max_event_bytes);

  // Whether read() may yet return the event with this number.
  bool awaits(std::int64_t seq) const;

 private:
  SeqRanges ranges_to_probe();
  void see(std::int64_t seq);

  SeqRanges unseen_;  // the last range has no end
  std::int64_t next_old_gap_ = 0;
};

}  // namespace outferry::history

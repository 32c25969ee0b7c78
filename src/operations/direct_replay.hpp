#pragma once

#include <functional>

#include "history/history_reader.hpp"
#include "routing/router.hpp"
#include "sinks/destination.hpp"
#include "support/error.hpp"
#include "support/wakeup.hpp"

namespace outferry::operations {

// Sends past events straight to a sink, with no pipeline. Nothing is parked: an event that cannot be
// delivered ends the replay, so that no later event of its key overtakes it.
struct DirectReplay {
  history::HistoryReader& events;
  const Destination& destination;
  const Route& route;
  std::string outbox_id;
  std::int64_t max_event_bytes;
  std::int64_t resend;  // see Message::resend
  Duration stall_timeout;
  const Wakeup& stop;
  // Is told that every selected event up to `seq` is delivered, and how many more that makes.
  std::function<void(std::int64_t seq, std::int64_t events)> on_progress;
};

// The one event that ended a replay. All before it are delivered.
class Undeliverable : public Error {
 public:
  Undeliverable(const Record& event, std::string_view cause);

  std::int64_t seq;
};

// Sends the events after this seq. Throws Undeliverable, or another Error if it is stopped or nothing passes
// for the stall timeout.
void send_directly(const DirectReplay& replay, std::int64_t after);

}  // namespace outferry::operations

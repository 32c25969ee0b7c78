#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/message.hpp"
#include "core/time.hpp"

namespace outferry {

// What became of one send. docs/guarantees.md says what the relay does about each outcome.
enum class Outcome : std::uint8_t {
  // The sink knows that it can take no event at all: no connection, a refused login, a broker-wide alarm.
  // This outcome stops every key, so it must never be the result of one event's content, key or topic.
  down,
  // The send was put off, timed out, or has an unknown result. Other events may be delivered. This outcome
  // never makes an event dead.
  unavailable,
  // The send failed and may succeed later. The event is dead only after failing for long while others are
  // delivered.
  failed,
  // The send was turned down for good, but the cause may be the set-up instead of the event. The event is
  // dead only when the refusal is repeated while others are delivered.
  refused,
  // The event can certainly never be delivered: it is too large, or has an illegal name. It is dead at once.
  rejected,
  // The broker gave evidence that this very message is stored where it should be.
  delivered,
};

// Identifies one send. A ticket may be used again once its send has been reported.
using Ticket = std::uintptr_t;

struct Delivery {
  Ticket ticket;
  const Message* message;  // valid until the ticket is reported or the sink is destroyed
  // Set only for a sink whose traits have `runs`. The message has the key and the topic of the delivery
  // before it in this call, and the broker must never have it without that one. The deliveries that are so
  // joined form a run. The sink may report any of a run as `unavailable` unsent, since the core takes no
  // outcome within a run for a verdict on that event, and sends the first undelivered one again by itself.
  bool continues_run = false;
};

struct Report {
  Ticket ticket;
  Outcome outcome;
  std::string error;        // the cause, unless delivered; shown to operators, so free of secrets
  Duration retry_after{0};  // how long the broker asked us to stay away
  // True if the broker answered without confirming the message, and is likely to take the next send. However
  // late that answer was, the event is not treated as one that hangs.
  bool is_unconfirmed = false;
};

// Carries messages to one destination. One thread calls everything but wake().
//
// A sink lives for one term of leadership. It connects when it first needs to, and again after a
// failure; the core does the backing off. Trouble with the broker is a report, never an exception.
// The destructor drops what is in flight within a second or so, and nothing is sent after it.
class Sink {
 public:
  virtual ~Sink() = default;

  // Starts the deliveries in order. Each gets exactly one report from poll(), within the sink's timeout.
  // Should not wait for the broker: a shutdown waits for this call.
  virtual void send(std::span<const Delivery> deliveries) = 0;

  // Does the sink's I/O and appends reports. Returns once there are some, on wake(), or at the deadline;
  // returning sooner is harmless. Called while idle too, at least once a second.
  virtual void poll(Instant deadline, std::vector<Report>& reports) = 0;

  // Ends the current poll(), or else the next. Any thread may call this method.
  virtual void wake() = 0;
};

}  // namespace outferry

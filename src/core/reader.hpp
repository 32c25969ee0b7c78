#pragma once

#include <string>

#include "core/event.hpp"

namespace outferry {

// Reads committed events from a position on, each key's in the order they were written. A reader lives for
// one term of leadership, and one thread calls everything but acknowledge().
//
// Any failure is an exception, which ends the term. The next term starts from the ledger's position.
class Reader {
 public:
  virtual ~Reader() = default;

  // Returns the events that are available, without waiting. An empty batch may still carry a newer position.
  virtual Batch read(BatchLimits limits) = 0;

  // Waits until there may be events, for about a second at most. Called after a read that found no `more`.
  virtual void wait() = 0;

  // Called a few times a second, instead of read(), while the relay has no room for events.
  virtual void rest() {}

  // Tells the reader that the ledger has stored this position. Any thread may call this method.
  virtual void acknowledge(const std::string& /*position*/) {}
};

}  // namespace outferry

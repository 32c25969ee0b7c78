#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/sink.hpp"
#include "support/error.hpp"
#include "support/wakeup.hpp"

// The sink for a service that takes messages in requests, several at a time.
namespace outferry {

// Thrown for a message that the service can never take.
class Unsendable : public Error {
 public:
  using Error::Error;
};

// One message in the form of a request.
struct BatchEntry {
  std::string text;
  std::size_t counted_bytes = 0;  // as the service counts against its limit
  std::string digest;             // what the service must answer to prove that it has this message, if it can
};

// Messages of one topic.
struct RequestBatch {
  std::uint64_t number;
  std::string topic;
  std::string text;                  // that of the entries, one after another
  std::vector<std::string> digests;  // one for each entry
  Instant deadline;
};

struct BatchVerdict {
  Outcome outcome = Outcome::unavailable;
  std::string error;
};

struct BatchResult {
  std::uint64_t number;
  BatchVerdict whole;              // counts unless `each` has a verdict for every entry
  std::vector<BatchVerdict> each;  // in the order of the entries
};

// One service's side of a batching sink. One thread uses it, and only poll() may block.
class BatchClient {
 public:
  virtual ~BatchClient() = default;

  // Encodes a message for this place in a batch, counted from zero. Throws Unsendable.
  virtual BatchEntry encode(const Message& message, std::size_t place) = 0;

  // Whether two messages of one topic may be in one batch.
  virtual bool may_share(const Message& /*first*/, const Message& /*other*/) const { return true; }

  // The batch gets exactly one result from poll(), by its deadline.
  virtual void start(RequestBatch batch) = 0;

  // Does the I/O and appends results. Returns once there are some, when `wakeup` is raised, or at the
  // deadline.
  virtual void poll(const Wakeup& wakeup, Instant deadline, std::vector<BatchResult>& results) = 0;
};

struct BatchingLimits {
  std::size_t entries;
  std::size_t counted_bytes;       // a larger entry goes alone
  std::size_t requests_per_topic;  // all topics together get twice as many, so one that hangs leaves room
  Duration timeout;
};

// Requests that are open together arrive in any order, and one entry may fail beside others that pass. So the
// sink's traits must say that it does not keep order, and the core then has one event of a key in flight.
// A batch that is refused or rejected as a whole is sent again entry by entry, so that only its culprit is.
// A run is a batch of its own, so the traits may allow runs only if the service takes a batch whole or not at
// all, and the client gives its verdict in `whole`.
std::unique_ptr<Sink> make_batching_sink(std::unique_ptr<BatchClient> client, const BatchingLimits& limits);

}  // namespace outferry

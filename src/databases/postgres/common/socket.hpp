#pragma once

#include <string>

#include "databases/postgres/common/address.hpp"
#include "support/connect_options.hpp"

namespace outferry::postgres {

// A libpq connection that never blocks for longer than a deadline. Both the ordinary connection and the
// replication stream wait through it.
class Socket {
 public:
  // Throws as Database::connect() does.
  Socket(const Address& address, const Wakeup* cancel, const Keywords& overrides = {});

  PGconn* get() const { return connection_.get(); }
  const std::string& description() const { return description_; }

  // Throws libpq's last error if one of its calls returned zero.
  void require(int succeeded) const;

  // Sends what it can. Returns whether libpq still has output queued.
  bool flush() const;
  // Waits until there is input, or room for queued output. Returns false at the deadline, and throws if the
  // connection is cancelled. Reads nothing.
  bool wait(Instant deadline) const;
  // Like wait(), but also reads the input into libpq's buffer.
  bool wait_and_read(Instant deadline) const;

  void ignore_cancellation() { cancel_ = &never_raised_; }

 private:
  std::string description_;
  Wakeup never_raised_;
  const Wakeup* cancel_;
  PgConnection connection_;
};

}  // namespace outferry::postgres

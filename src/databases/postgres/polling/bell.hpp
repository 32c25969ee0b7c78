#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "databases/postgres/common/connection.hpp"

namespace outferry::postgres {

// Decides when the next read happens. While events are few, the bell holds the lock that makes writers
// notify, and sleeps. Without the lock it polls, more slowly the longer it finds nothing. No event depends on
// a notification: a read follows within a second in any case, and also proves that the connection lives.
class Bell {
 public:
  // Listens on the reader's connection, whose backend has just woken when a notification comes. If
  // `is_wanted` is empty, the bell is used unless the server allows PREPARE TRANSACTION, which fails after a
  // NOTIFY.
  Bell(Connection& connection, std::optional<bool> is_wanted);

  void wait(std::size_t events_just_read);
  // Stops listening and releases the lock, so that writers stop notifying.
  void silence();

 private:
  Connection& holder() { return own_holder_ ? *own_holder_ : connection_; }
  bool try_hold();
  bool should_let_go();

  Connection& connection_;
  std::unique_ptr<Connection> own_holder_;  // holds the lock where the reader's session cannot
  bool enabled_ = false;
  bool listening_ = false;
  bool holding_ = false;
  int overlaps_in_a_row_ = 0;
  Duration pause_{0};
};

}  // namespace outferry::postgres

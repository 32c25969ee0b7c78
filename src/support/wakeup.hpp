#pragma once

#include <poll.h>

#include <vector>

#include "core/time.hpp"

namespace outferry {

// A flag that a thread can wait for together with a socket. It stays raised until cleared.
class Wakeup {
 public:
  Wakeup();
  ~Wakeup();
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;

  void raise() const;  // safe in any thread and in a signal handler
  void clear() const;
  bool is_raised() const { return wait_until(Instant{}); }
  int descriptor() const { return descriptor_; }

  // True if the flag was raised by the deadline.
  bool wait_until(Instant deadline) const { return wait_with(-1, 0, deadline).raised; }

  struct Readiness {
    bool raised;
    short events;  // the socket's revents
  };
  // Waits for the flag, for poll() events on the socket, or for the deadline.
  Readiness wait_with(int socket, short events, Instant deadline) const;

  // Waits for the flag, for any of the descriptors, or for the deadline. True if the flag was raised.
  bool wait_with(std::vector<pollfd>& watched, Instant deadline) const;

 protected:
  explicit Wakeup(int descriptor);

 private:
  int descriptor_;
};

// A flag that is raised while the one that it follows is. It cannot be raised or cleared by itself.
class WakeupFollower : public Wakeup {
 public:
  WakeupFollower();

  // Null follows nothing. The flag must exist for as long as it is followed.
  void follow(const Wakeup* flag);

 private:
  const Wakeup* followed_ = nullptr;
};

}  // namespace outferry

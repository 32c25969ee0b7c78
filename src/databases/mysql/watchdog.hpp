#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "sql/connection.hpp"
#include "support/descriptor.hpp"
#include "support/wakeup.hpp"

namespace outferry::mysql {

// Shuts a connection's socket down when a whole call overruns or is cancelled, which makes the call fail.
// Connector/C blocks, and times only single reads and writes.
class Watchdog {
 public:
  enum class Verdict : std::uint8_t { none, timed_out, cancelled };

  Watchdog(int socket, const ConnectOptions& options);
  ~Watchdog();

  // Until set_timeout(), a call gets no longer than a connection's first answer may take.
  void set_timeout(Duration timeout) { timeout_ = timeout; }
  Duration timeout() const { return timeout_; }

  void start_call() { deadline_ = Clock::now() + timeout_; }
  void end_call() { deadline_ = Instant::max(); }
  Verdict verdict() const { return verdict_; }

 private:
  void watch();

  Descriptor socket_;  // a duplicate, since the library closes its own on an error
  const Wakeup* cancel_;
  const Duration shortest_timeout_;
  Duration timeout_;
  std::atomic<Instant> deadline_ = Instant::max();
  std::atomic<Verdict> verdict_ = Verdict::none;
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace outferry::mysql

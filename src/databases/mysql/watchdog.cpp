#include "databases/mysql/watchdog.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "sql/first_answer.hpp"
#include "support/error.hpp"

namespace outferry::mysql {

Watchdog::Watchdog(int socket, const ConnectOptions& options)
    : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)),
      cancel_(options.cancel),
      shortest_timeout_(std::min<Duration>(options.timeout, sql::first_answer_timeout)),
      timeout_(shortest_timeout_) {
  if (socket_.get() < 0) throw Error("too many open files");
  thread_ = std::thread(&Watchdog::watch, this);
}

Watchdog::~Watchdog() {
  stop_.raise();
  thread_.join();
}

// A call that starts during a sleep has a later deadline than the sleep, so calls need not wake this thread.
void Watchdog::watch() {
  const int cancel = cancel_ != nullptr ? cancel_->descriptor() : -1;
  while (verdict_ == Verdict::none) {
    const Instant latest = Clock::now() + shortest_timeout_;
    const auto ready = stop_.wait_with(cancel, POLLIN, std::min(deadline_.load(), latest));
    if (ready.raised) return;
    if (ready.events != 0) {
      verdict_ = Verdict::cancelled;
    } else if (const Instant now = Clock::now(); now >= deadline_.load()) {
      verdict_ = Verdict::timed_out;
    }
  }
  shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace outferry::mysql

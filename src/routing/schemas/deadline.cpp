#include "routing/schemas/deadline.hpp"

#include <ctime>
#include <utility>

namespace outferry::schemas {
namespace {

thread_local Deadline* innermost = nullptr;

Duration thread_cpu_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::duration_cast<Duration>(std::chrono::seconds(now.tv_sec) +
                                              std::chrono::nanoseconds(now.tv_nsec));
}

}  // namespace

Deadline::Deadline(Duration allowed, const std::atomic<bool>& cancelled)
    : allowed_(allowed),
      cancelled_(cancelled),
      cpu_time_at_start_(thread_cpu_time()),
      not_before_(Clock::now() + allowed),
      outer_(std::exchange(innermost, this)) {}

Deadline::~Deadline() { innermost = outer_; }

Duration Deadline::used() const { return thread_cpu_time() - cpu_time_at_start_; }

Duration Deadline::allowed() { return innermost->allowed_; }

void Deadline::enforce() {
  if (innermost == nullptr) return;
  if (innermost->cancelled_.load(std::memory_order_relaxed)) throw Overdue();
  const Instant now = Clock::now();
  if (now < innermost->not_before_) return;
  const Duration left = innermost->allowed_ - innermost->used();
  if (left <= Duration::zero()) throw Overdue();
  innermost->not_before_ = now + left;
}

}  // namespace outferry::schemas

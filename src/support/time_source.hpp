#pragma once

#include "core/time.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// The clock by which pipelines are supervised, which tests replace. Thread-safe.
class TimeSource {
 public:
  virtual ~TimeSource() = default;

  virtual Instant now() const = 0;

  // Returns true as soon as `wakeup` is raised. Returns false at the deadline, or when `other` is raised.
  virtual bool wait_until(Instant deadline, const Wakeup& wakeup, const Wakeup* other) const = 0;

  bool wait_for(Duration duration, const Wakeup& wakeup, const Wakeup* other = nullptr) const {
    return wait_until(now() + duration, wakeup, other);
  }
};

const TimeSource& real_time();

}  // namespace outferry

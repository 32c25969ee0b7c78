#include "support/time_source.hpp"

#include <poll.h>

namespace outferry {
namespace {

class RealTime final : public TimeSource {
 public:
  Instant now() const override { return Clock::now(); }

  bool wait_until(Instant deadline, const Wakeup& wakeup, const Wakeup* other) const override {
    return wakeup.wait_with(other != nullptr ? other->descriptor() : -1, POLLIN, deadline).raised;
  }
};

}  // namespace

const TimeSource& real_time() {
  static const RealTime time;
  return time;
}

}  // namespace outferry

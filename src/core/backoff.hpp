#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "core/time.hpp"

namespace outferry {

// Pauses that double with each failure, drawn from the upper half of their range.
class Backoff {
 public:
  Backoff(Duration first, Duration longest, std::uint64_t seed)
      : first_(first), longest_(longest), random_(static_cast<std::uint32_t>(seed)) {}

  Duration after(int failures) {
    const Duration half = ceiling(failures) / 2;
    return half + half * static_cast<int>(random_() % 1025) / 1024;
  }

  Duration ceiling(int failures) const {
    Duration pause = first_;
    for (; failures > 1 && pause < longest_; --failures) pause *= 2;
    return std::min(pause, longest_);
  }

  // The least that the pauses after this many failures can have taken together.
  Duration least_total(int failures) const {
    Duration total{0};
    int counted = 0;
    while (counted < failures && ceiling(counted + 1) < longest_) total += ceiling(++counted) / 2;
    return total + longest_ / 2 * (failures - counted);
  }

 private:
  Duration first_;
  Duration longest_;
  std::minstd_rand random_;
};

}  // namespace outferry

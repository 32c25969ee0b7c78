#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/policy.hpp"

namespace outferry {

// Slows reading while nothing is delivered, because all that is read in an outage ends up parked. Reading
// never stops, since deliverable events may lie behind any number of failing ones.
class ReadPace {
 public:
  explicit ReadPace(const Policy& policy) : policy_(policy) {}

  // The most events that the next read may bring; zero for no read now.
  std::size_t allowance() const;
  void spend_one() {
    if (budget_) --*budget_;
  }
  void refill(Instant now);

  void on_delivered() { budget_.reset(); }
  // `is_widespread`: many events have failed, and not just one key's.
  void on_trouble(Instant now, std::size_t events_in_window, bool is_widespread);

 private:
  Policy policy_;
  std::optional<std::int64_t> budget_;
  Instant refilled_at_;
};

}  // namespace outferry

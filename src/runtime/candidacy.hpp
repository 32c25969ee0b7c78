#pragma once

#include <future>
#include <mutex>
#include <optional>
#include <string>

#include "config/pipeline.hpp"

namespace outferry {

// How long a leader that cannot work leaves its lease on offer. A standby looks five times a second.
inline constexpr auto offer_length = std::chrono::seconds(1);

// Whether this relay would lead a pipeline any better than a leader that cannot work. It keeps relays that
// are equally broken from passing a lease around. Any thread may call it, and no call waits for I/O.
class Candidacy {
 public:
  explicit Candidacy(const Pipeline& pipeline) : pipeline_(pipeline) {}

  // How long a leader tries before it offers its lease, and between two offers.
  Duration patience() const;

  // This relay could not work, and has offered a lease.
  void withdraw();
  // True from then until the relay has rested and passed a check.
  bool is_withdrawn();
  bool may_take_offer();

  // Why this relay cannot reach the sink or read the outbox, if a recent check found that it cannot.
  std::optional<std::string> find_fault();
  // The destructor waits for a check that is under way.
  bool is_checking();

 private:
  // The fault that a recent check found, or an empty text if it passed. Without one, starts a check.
  const std::optional<std::string>& verdict();
  bool has_passed() { return verdict() == ""; }
  bool has_check_under_way() const;

  const Pipeline& pipeline_;
  std::mutex mutex_;  // guards all below
  bool is_withdrawn_ = false;
  int withdrawals_ = 0;  // in close succession
  Instant rests_until_;
  std::optional<std::string> verdict_;
  Instant verdict_expires_;
  std::future<std::pair<std::string, Instant>> check_;  // the verdict, and when it was reached
};

}  // namespace outferry

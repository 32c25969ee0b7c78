#pragma once

#include <future>
#include <mutex>
#include <optional>
#include <string>

#include "config/pipeline.hpp"

namespace outferry {

// How long a leader that cannot work leaves its lease on offer. A standby looks five times a second.
inline constexpr auto offer_length = std::chrono::seconds(1);

// Decides whether this relay would lead a pipeline any better than a leader that cannot work, so that relays
// which are equally broken do not pass a lease around. Thread-safe, and no method waits for I/O.
class Candidacy {
 public:
  explicit Candidacy(const Pipeline& pipeline) : pipeline_(pipeline) {}

  // How long a leader tries before it offers its lease, and between two offers.
  Duration grace_period() const;

  // Notes that this relay could not work, and has offered a lease.
  void withdraw();
  // True from withdraw() until a backoff has elapsed and a check has passed.
  bool is_withdrawn();
  bool may_take_offer();

  // Why this relay cannot reach the sink or read the outbox, if a recent check found that it cannot.
  std::optional<std::string> find_fault();
  // Whether a check is under way, which the destructor would wait for.
  bool is_checking();

 private:
  // The fault that a recent check found, or an empty text if the check passed. If there is no recent check,
  // starts one and returns nullopt.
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

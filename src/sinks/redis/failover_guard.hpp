#pragma once

#include <deque>
#include <string>
#include <vector>

#include "core/sink.hpp"

namespace outferry::redis {

// Holds back a primary's confirmations until its sentinels show that no failover had begun by then.
//
// Sentinels finish a failover even if the primary comes back in the middle of it. Meanwhile that primary and
// the replica that is not being promoted go on confirming entries, which both then throw away.
class FailoverGuard {
 public:
  // Takes out of reports[from] and later ones those that must wait, and appends those that need wait no more.
  // The reports keep their order.
  void filter(std::vector<Report>& reports, std::size_t from, Instant now);

  void trust_until(Instant until) { trusted_until_ = until; }
  bool is_warned() const { return trusted_until_ == Instant::min(); }
  bool is_holding() const { return !held_.empty(); }
  bool has_held_since(Instant then) const { return is_holding() && held_.front().since <= then; }

  // Ends every wait. Each entry that was confirmed is reported as down, so that it is sent again.
  void revoke(const std::string& cause, std::vector<Report>& reports);

 private:
  struct Held {
    Report report;
    Instant since;
  };

  std::deque<Held> held_;
  Instant trusted_until_ = Instant::max();
};

}  // namespace outferry::redis

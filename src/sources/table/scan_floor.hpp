#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "core/time.hpp"

namespace outferry::table {

// Where a scan for pending rows may start, so as not to walk again through dead index entries and parked
// rows.
//
// The floor passes a sequence number only after every writer that was in flight when the number was seen has
// finished, and a scan since then has got past it. Rows can still appear below it, when someone unpublishes
// one or picks a number by hand, so a twentieth of the time goes to scans from the start.
class ScanFloor {
 public:
  using Writers = std::set<std::string>;

  // Notes that `number` has been drawn from the sequence.
  void saw(std::int64_t number);

  bool wants_writers(Instant now) const { return candidate_ && now >= next_writers_at_; }
  // Notes the writers in flight before a scan, or nullopt if the database cannot tell.
  void set_writers(Instant now, const std::optional<Writers>& in_flight);

  // Returns the number after which the scan starts, or nullopt for a scan from the start.
  std::optional<std::int64_t> begin_scan(Instant now);

  struct Findings {
    std::optional<std::int64_t> first_new;  // of the rows that no earlier scan found
    std::optional<std::int64_t> last;
    bool is_complete;  // the scan did not stop at its limit
  };
  void end_scan(Instant now, const Findings& findings);

 private:
  struct Candidate {
    std::int64_t number;
    std::optional<Writers> waits_for;  // empty until first asked
  };

  std::optional<std::int64_t> floor_;
  std::optional<Candidate> candidate_;
  std::optional<Instant> sweep_started_at_;
  Instant next_sweep_at_;
  Instant next_writers_at_;
};

}  // namespace outferry::table

#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/backoff.hpp"
#include "core/category.hpp"
#include "core/judge.hpp"
#include "core/lane.hpp"
#include "core/policy.hpp"

namespace outferry {

// The lanes that have parked rows, and when each is tried next. The rows themselves stay in the ledger.
//
// Retries have a budget, which deliveries fill. So they take a small share of a busy sink, and shrink to a
// few probes when nothing passes, however many lanes are due. A retry of an event that hung is likely to take
// up its place at the sink for a whole timeout, so such retries also get at most half of those places.
class BlockedLanes {
 public:
  enum class Phase : std::uint8_t {
    dead,      // until an operator acts
    waiting,   // for its time, and then for the budget
    rationed,  // its first row hung, and it waits for a place among the retries of such rows
    cleared,   // nothing is known against its first row, so it is selected as soon as a load has room
    selected,  // for the next load; its new events wait in memory, in case no parked row is left
    loaded,    // its first rows are in its queue
  };

  struct Blocked {
    Phase phase = Phase::dead;
    bool whole = false;              // when loaded: no parked row lies beyond its queue
    bool left_out = false;           // when selected: a load had no room for it
    bool has_intent = false;         // an operator's request waits for its rows to leave memory
    std::size_t rationed_bytes = 0;  // when selected or loaded: above zero if it has such a place
    Instant due;                     // its place in line when waiting, rationed or cleared
    Tries tries;                     // of its first row
    Category category = 0;           // of its first row, once that has been in memory
    // A load must not start before the ledger has these.
    Ordinal last_parked = 0;
    std::uint64_t last_commit = 0;
  };

  BlockedLanes(const Policy& policy, std::uint64_t seed);

  Blocked* find(Lane lane);
  // Adds the lane if need be.
  Blocked& set(Lane lane, Phase phase, Instant due = {});
  void erase(Lane lane);

  // `is_busy`: other events are waiting for their turn at the sink.
  void on_delivered(Instant now, std::size_t events, bool is_busy);
  // A retry has ended in a delivery or a death, so it was not wasted.
  void on_retry_settled();
  void on_hung(Instant now, Duration took);
  void on_outage() { budget_ = 0; }

  // Selects lanes that are due, up to a load's worth.
  void select(Instant now, bool is_busy);
  const std::set<Lane>& selected() const { return selected_; }
  Instant next_due(bool is_busy) const;

  std::size_t size() const { return lanes_.size(); }
  bool all_dead() const { return dead_ == lanes_.size(); }

 private:
  using Line = std::set<std::pair<Instant, Lane>>;

  void leave_phase(Lane lane, Blocked& blocked, bool keeps_ration);
  void select_due(Lane lane);
  bool has_room() const { return selected_.size() < most_selected_; }
  bool has_rationed_place() const;
  void select_probes(Instant now);

  std::unordered_map<Lane, Blocked> lanes_;
  Line waiting_;
  Line rationed_;
  Line cleared_;
  std::set<Lane> selected_;
  std::size_t dead_ = 0;

  BatchLimits ration_;
  BatchLimits ration_used_{0, 0};
  Instant next_ration_at_;

  std::size_t most_selected_;
  std::size_t full_budget_;
  std::size_t budget_;  // in deliveries
  Backoff probe_backoff_;
  int probe_rounds_ = 0;
  Instant next_probe_at_;
  std::minstd_rand random_;
};

}  // namespace outferry

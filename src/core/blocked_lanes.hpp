#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/backoff.hpp"
#include "core/category.hpp"
#include "core/failure_classifier.hpp"
#include "core/lane.hpp"
#include "core/policy.hpp"

namespace outferry {

// The lanes that have parked rows, and when each is tried next. The rows themselves stay in the ledger.
//
// Retries spend a budget that deliveries refill, so they take a small share of a busy sink, and shrink to a
// few probes when nothing is delivered, however many lanes are due. Retries of events that hung are also
// limited to half of the sends that may be open, since each is likely to stay open for a whole timeout.
class BlockedLanes {
 public:
  enum class Phase : std::uint8_t {
    dead,      // waits for an operator
    waiting,   // waits until it is due, and then for the retry budget
    hung,      // its first row hung, and it waits for room under the limit on such retries
    cleared,   // its first row has no known failure, so the lane is selected as soon as a load has room
    selected,  // chosen for the next load; its new events wait in memory, in case no parked row is left
    loaded,    // its first rows are in its queue
  };

  struct Blocked {
    Phase phase = Phase::dead;
    bool whole = false;       // when loaded: no parked row lies beyond its queue
    bool left_out = false;    // when selected: a load had no room for it
    bool has_intent = false;  // an operator's request is waiting for the lane's rows to leave memory
    std::size_t hung_retry_bytes =
        0;                  // when selected or loaded: its share of the limit on hung retries, if any
    Instant due;            // its place in line when waiting, hung or cleared
    Tries tries;            // of its first row
    Category category = 0;  // of its first row, once that has been in memory
    // The lane's newest parked row, and the commit with its latest change. The lane must not be loaded before
    // the ledger has stored both.
    Ordinal last_parked = 0;
    std::uint64_t last_commit = 0;
  };

  BlockedLanes(const Policy& policy, std::uint64_t seed);

  Blocked* find(Lane lane);
  // Moves the lane to `phase`, and adds the lane if it is new.
  Blocked& set(Lane lane, Phase phase, Instant due = {});
  void erase(Lane lane);

  // `is_busy`: other events are waiting for their turn at the sink.
  void on_delivered(Instant now, std::size_t events, bool is_busy);
  // Adds to the budget after a retry that was not wasted: its event was delivered or is dead.
  void on_retry_settled();
  void on_hung(Instant now, Duration took);
  void on_outage() { budget_ = 0; }

  // Selects lanes that are due, up to as many as one load takes.
  void select(Instant now, bool is_busy);
  const std::set<Lane>& selected() const { return selected_; }
  Instant next_due(bool is_busy) const;

  std::size_t size() const { return lanes_.size(); }
  bool all_dead() const { return dead_ == lanes_.size(); }

 private:
  using Line = std::set<std::pair<Instant, Lane>>;

  void leave_phase(Lane lane, Blocked& blocked, bool stays_in_retry);
  void select_due(Lane lane);
  bool has_room() const { return selected_.size() < most_selected_; }
  bool may_retry_hung() const;
  void select_probes(Instant now);

  std::unordered_map<Lane, Blocked> lanes_;
  Line waiting_;
  Line hung_;
  Line cleared_;
  std::set<Lane> selected_;
  std::size_t dead_ = 0;

  // The most events and bytes that the retries of events which hung may take at once.
  BatchLimits max_hung_retries_;
  BatchLimits hung_retries_{0, 0};
  Instant next_hung_retry_at_;

  std::size_t most_selected_;
  std::size_t full_budget_;
  std::size_t budget_;  // the retry budget, counted in deliveries
  Backoff probe_backoff_;
  int probe_rounds_ = 0;
  Instant next_probe_at_;
  std::minstd_rand random_;
};

}  // namespace outferry

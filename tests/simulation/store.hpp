#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/ledger.hpp"
#include "world.hpp"

namespace outferry::simulation {

// Counts what one relay holds in memory.
struct Memory {
  std::size_t events = 0;
  std::size_t bytes = 0;
};

// The database: a model of the SQL ledger and a cursor. Checks after every write that nothing is lost.
class Store {
 public:
  explicit Store(World& world) : world_(world) {}

  // The claim's epoch is epoch() at once afterwards.
  std::optional<Claim> claim(int holder);
  bool record(std::int64_t epoch, const Commit& commit);
  void release(std::int64_t epoch);
  OperatorCommands commands() const;
  Load load(const std::vector<Lane>& lanes, const std::shared_ptr<Memory>& memory) const;
  Batch read(std::size_t from, BatchLimits limits, const std::shared_ptr<Memory>& memory) const;

  // As an operator: asks about some dead or retrying rows.
  void request_some();
  void retry_all_dead();

  std::int64_t epoch() const { return epoch_; }
  std::size_t position() const { return position_; }
  Instant expires_at() const { return expires_at_; }
  bool is_empty() const { return position_ == world_.events.size() && parked_.empty() && intents_.empty(); }
  bool paused = false;

 private:
  struct Row {
    Parked state;
    std::size_t event;
    Instant next_try_at;
  };

  static bool waits_its_turn(const Parked& row) { return row.lane > 0 || row.state != ParkedState::dead; }
  void add_event(Batch& batch, std::size_t index) const;
  void remove(Ordinal ordinal, bool discarded);

  World& world_;
  int holder_ = -1;
  std::int64_t epoch_ = 0;
  Instant expires_at_;
  std::size_t position_ = 0;
  Ordinal next_ordinal_ = 1;
  std::map<Ordinal, Row> parked_;
  std::map<Ordinal, Intent::Action> intents_;
};

}  // namespace outferry::simulation

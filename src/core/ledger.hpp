#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/event.hpp"
#include "core/lane.hpp"

namespace outferry {

enum class ParkedState : std::uint8_t { retrying, held, dead };

// The changeable part of a parked row.
struct Parked {
  Ordinal ordinal;
  Lane lane;
  ParkedState state;
  std::int32_t attempts = 0;
  std::string last_error;
  Duration next_try_in{0};
};

// What a new leader starts from.
struct Claim {
  std::string position;  // opaque to all but the reader; empty to start at the oldest event
  Ordinal next_ordinal = 1;
  std::vector<Parked> heads;  // the first row of every lane, leaving out dead rows in negative lanes
};

// One atomic write, applied in the order of these fields.
struct Commit {
  struct NewRow {
    Parked row;
    const Record* record;
  };

  std::optional<std::string> position;  // passes exactly the new rows and the events that are done
  Ordinal next_ordinal = 1;
  std::int64_t published = 0;       // deliveries since the last commit
  std::vector<const Record*> done;  // delivered or skipped events that have a row_id
  std::vector<NewRow> recovered;    // the events in `done` that had failed, with attempts and last error
  std::vector<NewRow> parked;
  std::vector<Parked> updated;
  std::vector<Ordinal> revived;    // now retrying, with no attempts and a new resend number
  std::vector<Ordinal> delivered;  // parked rows to remove
  std::vector<Ordinal> discarded;
  std::string problem;                 // what holds the shard up now, for operators
  std::optional<std::string> hot_key;  // stored only if there is no problem
};

// An operator's request about a parked row. The request is kept until a commit revives or removes that row.
struct Intent {
  enum class Action : std::uint8_t { retry, discard };

  Ordinal ordinal;
  Lane lane;
  Action action;
};

struct OperatorCommands {
  bool paused = false;
  std::vector<Intent> intents;  // the oldest, up to a limit
};

// The first parked rows of some lanes.
struct Load {
  Batch batch;
  std::vector<Parked> rows;      // one per event, a lane's rows together and in order
  std::vector<Lane> unfinished;  // lanes that have rows beyond these
};

// One shard's lease, position and parked events. For use by one thread.
//
// Any failure is an exception, after which the effect of the call is unknown and the object must not be used.
class Ledger {
 public:
  virtual ~Ledger() = default;

  // Takes the lease if it is free, has expired, or is this relay's.
  virtual std::optional<Claim> claim() = 0;

  // Writes the commit and renews the lease. Throws, with nothing written, unless the ledger is exactly as
  // this object last left it: no other claim since, and no failover or restore.
  virtual void record(const Commit& commit) = 0;

  virtual OperatorCommands commands() = 0;

  // Reads the first parked rows of `lanes`, leaving out dead rows in negative lanes.
  virtual Load load(std::span<const Lane> lanes, BatchLimits limits) = 0;

  // Gives up the lease, so that a standby can take over at once.
  virtual void release() = 0;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <string>

#include "sources/pruning.hpp"
#include "store/actions.hpp"
#include "store/drops.hpp"
#include "store/leases.hpp"
#include "store/parked_events.hpp"
#include "store/pipelines.hpp"
#include "store/relays.hpp"
#include "store/repairs.hpp"
#include "store/replays.hpp"
#include "store/sink_records.hpp"

namespace outferry {

// All that outferry keeps in a database apart from the events, through one connection. One thread uses it at
// a time. A failure is an Error or a ConfigError, after which the connection must be replaced.
class Store {
 public:
  virtual ~Store() = default;

  virtual Pipelines& pipelines() = 0;
  virtual Leases& leases() = 0;
  virtual Relays& relays() = 0;
  virtual ParkedEvents& parked() = 0;
  virtual Repairs& repairs() = 0;
  virtual Replays& replays() = 0;
  virtual SinkRecords& sinks() = 0;
  virtual Actions& actions() = 0;
  virtual Drops& drops() = 0;

  // The database's clock.
  virtual Timestamp now() = 0;

  // A random name that `outferry init` gave this outbox.
  virtual std::string outbox_id() = 0;

  virtual PruneFence prune_fence() = 0;
  // How many batches of events have ever been pruned.
  virtual std::int64_t pruned_batches() = 0;
};

}  // namespace outferry

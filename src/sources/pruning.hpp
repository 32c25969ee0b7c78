#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "history/archive.hpp"

namespace outferry {

// A token that proves that nothing has begun to need old events since it was read. A new pipeline, a replay,
// a changed retention and a replaced server each make the fence stale. Pruning checks it in every
// transaction.
struct PruneFence {
  std::int64_t revision = 0;
  std::string server;
};

// A pipeline or a replay that may still need events of the managed table.
struct PruneBlocker {
  struct SeqRange {
    std::int64_t after;
    std::int64_t last;
  };

  std::string owner;  // as in "pipeline billing"
  // A pipeline needs each event that one of its positions has not passed. With no positions it needs them
  // all.
  std::vector<std::string> positions;
  std::optional<SeqRange> replay_range;  // set for a replay, which needs only these events
};

struct PruneRequest {
  Timestamp cutoff;  // events created before this time have expired
  history::Archive archive;
  bool dry_run = false;
  // Whether to look at the whole table. If false, a pass stops at the first batch of which nothing can be
  // removed.
  bool thorough = false;
  // Called between batches, with the number of events removed so far. The pass stops if it returns false.
  std::function<bool(std::int64_t)> should_go_on;

  PruneFence fence;
  // For the managed table, which all pipelines share. With no blockers nothing is removed, since the first
  // pipeline will need every event.
  std::vector<PruneBlocker> blockers;
  // For a user's table: the one pipeline that marks its rows, and PruneReport::resume_at of the previous
  // pass.
  std::string pipeline;
  std::string resume_at;
};

struct PruneReport {
  std::int64_t removed = 0;
  std::int64_t dropped_partitions = 0;
  std::map<std::string, std::int64_t> held;  // expired events, by who needs them
  std::int64_t awaiting_partition = 0;       // expired events that go when their partition does
  std::vector<std::string> busy_partitions;  // due, but in use
  // False if the pass was stopped, or had to yield to a new pipeline, a replay or another archiver.
  bool is_complete = false;
  std::string resume_at;
};

// The feature of a source whose delivered events stay in the outbox until outferry removes them.
class Pruning {
 public:
  virtual ~Pruning() = default;

  // Why this outbox cannot be pruned as it is set up, with the fix. If there is a reason, call nothing else.
  virtual std::optional<std::string> find_obstacle() = 0;

  // Whether a pass meets the oldest events first. If not, every pass reads the whole outbox.
  virtual bool is_oldest_first() = 0;

  // One pass, in batches that each commit by themselves.
  virtual PruneReport prune(const PruneRequest& request) = 0;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "databases/database.hpp"
#include "sources/log_slot.hpp"
#include "sources/schedule.hpp"

namespace outferry::operations {

// A pipeline's figures, as the database alone tells them.
struct PipelineStatus {
  std::optional<std::string> leader;  // every relay that leads a shard; empty unless all shards are led
  std::vector<std::optional<std::string>> shard_leaders;
  std::string problem;                 // what a leader last said holds it up
  std::optional<std::string> hot_key;  // one whose events a leader must send one at a time, and has many of
  std::int64_t replays = 0;            // unfinished
  std::int64_t published = 0;
  std::optional<ScheduleTotals> scheduled;  // empty if the outbox has no schedule that this role can see
  Backlog pending;
  Duration oldest_pending{0};
  std::optional<SlotStatus> slot;  // for a pipeline that reads the log
  std::int64_t retrying = 0;
  Duration oldest_retrying{0};
  std::int64_t held = 0;
  std::int64_t dead = 0;
  bool parked_is_capped = false;  // one of those three counts stopped at Backlog::exact_up_to
  std::int64_t intents = 0;       // retries and discards that no relay has applied yet
};

// Throws if the pipeline's outbox cannot be read, or its position is damaged. With no source, the pending
// events and the slot are left out.
PipelineStatus read_status(Store& store, const std::string& pipeline, Source* source);

struct PipelineReport {
  std::string name;
  bool paused = false;
  PipelineStatus status;
  std::string defect;  // why the pipeline is broken, in which case its pending events are unknown
  SinkRecord sink;

  bool is_broken() const { return !defect.empty(); }
  const char* state() const {
    return is_broken() ? "broken" : paused ? "paused" : status.leader ? "running" : "stopped";
  }
};

// The status of every pipeline in a database.
struct Overview {
  std::vector<PipelineReport> pipelines;
  std::optional<std::string> why_sinks_are_unknown;
};

// A pipeline whose settings, position or outbox cannot be read is reported as broken. Throws only if the
// store cannot be read either.
Overview report_pipelines(const Database& database, const ConnectOptions& options);

}  // namespace outferry::operations

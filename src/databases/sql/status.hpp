#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "databases/source.hpp"

namespace outferry::sql {

// A pipeline as the database alone describes it.
struct PipelineStatus {
  std::optional<std::string> leader;  // every relay that leads a shard; empty unless all shards are led
  std::vector<std::optional<std::string>> shard_leaders;
  std::string problem;       // what a leader last said holds it up
  std::int64_t replays = 0;  // unfinished
  std::int64_t published = 0;
  Backlog pending;
  Duration oldest_pending{0};
  std::int64_t retrying = 0;
  Duration oldest_retrying{0};
  std::int64_t held = 0;
  std::int64_t dead = 0;
  bool parked_is_capped = false;  // one of those three counts stopped at Backlog::exact_up_to
  std::int64_t intents = 0;       // retries and discards that no relay has applied yet
};

// Throws if the pipeline's outbox cannot be read, or its position is damaged.
PipelineStatus read_status(Connection& connection, const std::string& pipeline, const Source& source);

// All but the pending events, which outferry's own tables cannot tell.
PipelineStatus read_ledger_status(Connection& connection, const std::string& pipeline);

}  // namespace outferry::sql

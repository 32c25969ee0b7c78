#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "databases/database.hpp"
#include "replay/history.hpp"

namespace outferry::operations {

// What an operator asks to have sent again.
struct ReplayOrder {
  std::string pipeline;
  history::Filter filter;
  history::Archive archive;  // none for the outbox itself
  bool dry_run = false;
};

struct QueuedReplay {
  std::optional<std::int64_t> number;  // empty if nothing was queued
  replay::EventCount count;
  // Set if pruning has removed the start of the range that was asked for, which the count alone would not
  // show.
  std::optional<std::string> warning;
};

// Counts the events, and queues them for the pipeline's relay to send again.
QueuedReplay queue_replay(Session& session, const ReplayOrder& order);

// Stops the replay and drops its parked events. Throws ConfigError if there is no such replay.
void cancel_replay(Store& store, const ReplayId& id);

}  // namespace outferry::operations

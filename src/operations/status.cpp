#include "operations/status.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "databases/outbox_connection.hpp"
#include "sources/sharding.hpp"

namespace outferry::operations {
namespace {

std::optional<std::string> leader_of_all(const std::vector<ShardState>& shards) {
  std::set<std::string> relays;
  for (const ShardState& shard : shards) {
    if (!shard.leader) return std::nullopt;
    relays.insert(*shard.leader);
  }
  return relays.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(relays, ", ")));
}

// An event is pending until every shard has passed it.
Backlog backlog_of_all(Source& source, const std::string& pipeline,
                       const std::vector<std::string>& positions) {
  if (const auto earliest = earliest_of(source, positions)) return source.backlog({pipeline}, *earliest);
  Backlog longest;
  for (std::int64_t shard = 0; shard < std::ssize(positions); ++shard) {
    const Backlog backlog = source.backlog({pipeline, shard}, positions[shard]);
    if (backlog.events > longest.events) longest = backlog;
  }
  return longest;
}

void add_pending(PipelineStatus& status, Source& source, const std::string& pipeline,
                 const std::vector<ShardState>& shards) {
  if (shards.empty()) {
    throw ConfigError("the stored position is missing; `outferry pipeline remove {}` lets it start anew",
                      pipeline);
  }
  std::vector<std::string> positions;
  positions.reserve(shards.size());
  for (const ShardState& shard : shards) {
    positions.push_back(source.resume_position({pipeline, shard.shard}, shard.stored_position()));
  }
  status.pending = backlog_of_all(source, pipeline, positions);
  if (LogSlot* slot = source.features().log_slot) status.slot = slot->slot_status(positions.front());
}

}  // namespace

// The figures are read in the order in which events move, so that an event on its way is counted twice rather
// than missed.
PipelineStatus read_status(Store& store, const std::string& pipeline, Source* source) {
  const Timestamp now = store.now();
  const auto age = [&](std::optional<Timestamp> time) {
    return std::max(now - time.value_or(now), Duration(0));
  };

  PipelineStatus status;
  status.intents = store.parked().count_intents(pipeline);
  status.replays = store.replays().count_unfinished(pipeline);

  const auto shards = store.leases().shards(pipeline);
  status.leader = leader_of_all(shards);
  for (const ShardState& shard : shards) {
    status.shard_leaders.push_back(shard.leader);
    status.published += shard.published;
    if (shard.leader && !shard.problem.empty()) status.problem = shard.problem;
    if (shard.leader && shard.hot_key) status.hot_key = shard.hot_key;
  }
  Schedule* schedule = source != nullptr ? source->features().schedule : nullptr;
  if (schedule != nullptr) status.scheduled = schedule->totals();
  if (source != nullptr) add_pending(status, *source, pipeline, shards);
  status.oldest_pending = age(status.pending.oldest);

  const ParkedTotals parked = store.parked().totals(pipeline);
  status.retrying = parked.retrying;
  status.oldest_retrying = age(parked.oldest_retrying);
  status.held = parked.held;
  status.dead = parked.dead;
  status.parked_is_capped = parked.is_capped;
  return status;
}

Overview report_pipelines(const Database& database, const ConnectOptions& options) {
  auto session = connect_current(database, options);
  Overview overview{.why_sinks_are_unknown = session->store().sinks().why_unreadable()};
  for (const StoredPipeline& pipeline : session->store().pipelines().list()) {
    PipelineReport report{.name = pipeline.name, .paused = pipeline.paused, .defect = pipeline.defect};
    try {
      if (pipeline.source) {
        report.status =
            read_status(session->store(), pipeline.name, session->open_source(*pipeline.source).get());
      }
    } catch (const std::exception& error) {
      report.defect = error.what();
      session.reset();
      session = connect_current(database, options);
    }
    if (report.is_broken()) report.status = read_status(session->store(), pipeline.name, nullptr);
    if (!overview.why_sinks_are_unknown) report.sink = session->store().sinks().read(pipeline.name);
    overview.pipelines.push_back(std::move(report));
  }
  return overview;
}

}  // namespace outferry::operations

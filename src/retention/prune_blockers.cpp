#include "retention/prune_blockers.hpp"

#include <algorithm>

#include "sources/sharding.hpp"

namespace outferry::retention {
namespace {

PruneBlocker blocker_of(const StoredPipeline& pipeline, Session& session) {
  if (!pipeline.source)
    return {fmt::format("pipeline {}, whose stored settings cannot be read", pipeline.name)};
  const auto source = session.open_source(*pipeline.source);
  auto positions = resume_positions(session.store().leases(), pipeline.name, *source);
  if (const auto earliest = earliest_of(*source, positions)) positions = {*earliest};
  return {"pipeline " + pipeline.name, std::move(positions)};
}

PruneBlocker blocker_of(const Replay& replay) {
  const history::Selection& selection = replay.selection;
  return {.owner = fmt::format("replay {} of pipeline {}", replay.id.number, replay.id.pipeline),
          .replay_range = {{std::max(replay.progress.seq, selection.first_seq - 1), selection.last_seq}}};
}

}  // namespace

void add_blockers(PruneRequest& request, Session& session) {
  Store& store = session.store();
  // The fence is read first, so that a need which the reads below miss has made it stale.
  request.fence = store.prune_fence();
  request.blockers.clear();
  for (const StoredPipeline& pipeline : store.pipelines().list()) {
    if (pipeline.outbox == StoredPipeline::Outbox::user_table) continue;
    request.blockers.push_back(blocker_of(pipeline, session));
    for (const Replay& replay : store.replays().list(pipeline.name)) {
      const bool reads_outbox = replay.state == ReplayState::unfinished && replay.selection.archive.is_none();
      if (reads_outbox) request.blockers.push_back(blocker_of(replay));
    }
  }
}

Pruning& require_pruning(const Database& database, Source& managed_table) {
  if (Pruning* pruning = managed_table.features().pruning) return *pruning;
  throw ConfigError("events in {} cannot be pruned", database.describe());
}

}  // namespace outferry::retention

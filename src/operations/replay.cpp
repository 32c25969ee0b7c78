#include "operations/replay.hpp"

#include "support/units.hpp"

namespace outferry::operations {
namespace {

std::unique_ptr<Source> open_replayable_source(Session& session, const std::string& name) {
  const StoredPipeline pipeline = require_pipeline(session.store().pipelines(), name);
  if (!pipeline.source) throw ConfigError("{}", pipeline.defect);
  if (!pipeline.source->user_table) return session.open_source(*pipeline.source);
  throw ConfigError(
      "pipeline \"{}\" reads a table of your own, whose rows have no place in a log to replay from; mark "
      "the rows as unpublished to send them again",
      name);
}

std::optional<std::string> warn_if_pruned_since(Source& source, Timestamp since) {
  const auto first = replay::require_history(source).first_event_time();
  if (first && *first <= since) return std::nullopt;
  return fmt::format("The outbox has been pruned, and {}. To replay from an archive, give --from.",
                     first ? "now begins at " + rfc3339(*first) : "is empty");
}

}  // namespace

QueuedReplay queue_replay(Session& session, const ReplayOrder& order) {
  Store& store = session.store();
  const auto source = open_replayable_source(session, order.pipeline);
  const bool reads_outbox = order.archive.is_none();
  history::Selection selection{order.filter, order.archive};
  if (reads_outbox) selection.positions = resume_positions(store.leases(), order.pipeline, *source);

  QueuedReplay queued;
  const auto pruned_before = store.pruned_batches();
  if (reads_outbox && order.filter.since && pruned_before > 0)
    queued.warning = warn_if_pruned_since(*source, *order.filter.since);
  queued.count = replay::count_events(store, *source, order.pipeline, selection);
  if (order.dry_run || queued.count.events == 0) return queued;

  selection.first_seq = queued.count.first_seq;
  selection.last_seq = queued.count.last_seq;
  queued.number = store.replays().add(order.pipeline, selection, queued.count.events);
  // The events are counted again if pruning ran meanwhile, since it spares them only now that the replay is
  // stored.
  if (reads_outbox && store.pruned_batches() != pruned_before) {
    queued.count.events = replay::count_events(store, *source, order.pipeline, selection).events;
    store.replays().set_total({order.pipeline, *queued.number}, queued.count.events);
  }
  return queued;
}

void cancel_replay(Store& store, const ReplayId& id) {
  require_replay(store.replays(), id);
  store.replays().cancel(id);
}

}  // namespace outferry::operations

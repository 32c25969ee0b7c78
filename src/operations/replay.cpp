#include "operations/replay.hpp"

#include <algorithm>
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

ReplayPlan plan_replay(Session& session, const ReplayOrder& order) {
  Store& store = session.store();
  const auto source = open_replayable_source(session, order.pipeline);
  const bool reads_outbox = order.archive.is_none();
  history::Selection selection{order.filter, order.archive};
  if (reads_outbox) selection.positions = resume_positions(store.leases(), order.pipeline, *source);

  ReplayPlan planned;
  const auto pruned_before = store.pruned_batches();
  if (reads_outbox && order.filter.since && pruned_before > 0)
    planned.warning = warn_if_pruned_since(*source, *order.filter.since);
  const auto count = replay::count_events(store, *source, order.pipeline, selection);
  selection.first_seq = count.first_seq;
  selection.last_seq = count.last_seq;
  planned.parked = count.parked;
  planned.plan = {"replay",
                  fmt::format("{} from {}", order.filter.describe(),
                              reads_outbox ? "the outbox" : order.archive.describe()),
                  {{order.pipeline, count.events}}};
  planned.plan.work = [=, pipeline = order.pipeline](Session& later) {
    ActionResult result{count.events};
    if (count.events == 0) return result;
    Replays& replays = later.store().replays();
    const auto number = replays.add(pipeline, selection, count.events);
    result.replay = number;
    // The events are counted again if pruning ran meanwhile, since it spares them only now that the replay is
    // stored.
    if (reads_outbox && later.store().pruned_batches() != pruned_before) {
      result.events =
          replay::count_events(later.store(), *open_replayable_source(later, pipeline), pipeline, selection)
              .events;
      replays.set_total({pipeline, number}, result.events);
    }
    return result;
  };
  return planned;
}

Plan plan_cancellation(Store& store, const ReplayId& id) {
  const Replay replay = require_replay(store.replays(), id);
  const auto unsent =
      std::max<std::int64_t>(replay.total - replay.progress.events, 0) + store.replays().count_parked(id);
  return {"cancel", fmt::format("replay {}", id.number), {{id.pipeline, unsent}}, [=](Session& session) {
            session.store().replays().cancel(id);
            return ActionResult{unsent};
          }};
}

}  // namespace outferry::operations

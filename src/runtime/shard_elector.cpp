#include "runtime/shard_elector.hpp"

#include <algorithm>
#include <utility>

#include "operations/check.hpp"
#include "operations/status.hpp"
#include "runtime/failure.hpp"
#include "runtime/leader_session.hpp"
#include "runtime/replay_scheduler.hpp"
#include "runtime/schedule_mover.hpp"
#include "runtime/sink_recorder.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr auto standby_interval = 200ms;
constexpr auto clock_margin = 1s;  // some tables keep their times in whole seconds
constexpr int looks_per_recount = 10;

class OfferTaken : public Error {
 public:
  OfferTaken() : Error("gave way to another relay, after failing to read or to deliver") {}
};

}  // namespace

void ShardElector::log(std::string_view text) const {
  const auto prefix = shard_.shards == 1 ? "" : fmt::format("shard {}: ", shard_.shard);
  context_.monitor.log(log::Level::info, prefix + std::string(text));
}

ShardElector::Term ShardElector::try_term(const OutboxConnection& outbox, const Wakeup& stop,
                                          const IdleRules* rules) {
  auto terms = context_.lease_terms();
  if (failures_) terms.problem = failures_->problem;
  const auto lease =
      outbox.store().leases().open({context_.pipeline.name, shard_.shard}, outbox.source(), std::move(terms));
  const Instant claimed_at = Clock::now();
  auto claim = lease->claim();
  if (!claim) {
    failures_.reset();
    return {};
  }
  try {
    if (failures_ && failures_->latest - failures_->since >= context_.candidacy.grace_period()) {
      offer_lease(*lease, stop);
      failures_->since = Clock::now();
    }
    Term term{true, run_session(outbox, *lease, std::move(*claim), claimed_at, stop, rules)};
    failures_.reset();
    return term;
  } catch (const OfferTaken& taken) {
    failures_.reset();
    log(taken.what());
    return {};
  } catch (const std::exception& error) {
    failures_ = {failures_ ? failures_->since : claimed_at, Clock::now(), describe_retry(error)};
    throw;
  }
}

// Offers the lease for a moment, and throws OfferTaken if a standby claims it. There is no other way to learn
// whether a standby exists, because a standby of any release only reads.
void ShardElector::offer_lease(Lease& lease, const Wakeup& stop) {
  context_.candidacy.withdraw();
  lease.offer();
  stop.wait_until(Clock::now() + offer_length);
  try {
    lease.withdraw_offer();
  } catch (const LeaseLost&) {
    throw OfferTaken();
  }
}

std::optional<IdleLease> ShardElector::run_session(const OutboxConnection& outbox, Lease& lease, Claim claim,
                                                   Instant claimed_at, const Wakeup& stop,
                                                   const IdleRules* rules) {
  const Pipeline& pipeline = context_.pipeline;
  Store& store = outbox.store();
  // The schema or the number of shards may have changed while this relay stood by. Now that it holds a lease,
  // the number of shards cannot change.
  outbox.session().require_current_schema();
  if (store.leases().count_shards(pipeline.name) != shard_.shards) {
    lease.release();
    throw Resharded();
  }
  // A table's name may lead to another table than when the relay started.
  if (pipeline.source.user_table) store.pipelines().check(pipeline.name, pipeline.source, outbox.source());
  if (rules == nullptr || !rules->resumes) {
    log(fmt::format("leading as {}, from {} to {}", context_.relay_name, pipeline.database->describe(),
                    pipeline.destination->describe()));
  }
  SinkRecorder sink_recorder(pipeline, store.sinks(), context_.monitor);
  sink_recorder.record();

  // The read timeout doubles with each failed first read, since the first read after a long stop looks
  // through the whole backlog.
  const Duration read_timeout =
      std::max<Duration>(pipeline.policy.lease, 5s) * (1 << std::min(failed_first_reads_, 8));
  ReplayScheduler replays(context_, store.replays(), stop);
  const bool serves_replays = shard_.shard == 0;
  ScheduleMover mover(context_, shard_.shard == 0 ? outbox.source().features().schedule : nullptr, stop);
  // The id is a separate variable, because GCC 12 destroys the members of a nested initializer list twice if
  // a later item throws.
  const ShardId id{pipeline.name, shard_.shard};
  ReaderStart start{id,
                    claim.position,
                    lease.server(),
                    pipeline.max_event_bytes,
                    {.timeout = read_timeout, .is_shared = pipeline.shares_connections()}};
  const auto open_reader = [&](const Wakeup& cancel) {
    start.connect.cancel = &cancel;
    return outbox.source().open_reader(start);
  };
  bool has_side_work = true;
  bool hands_over = false;
  bool goes_idle = false;
  const auto on_tick = [&] {
    sink_recorder.record();
    if (serves_replays) replays.tick();
    mover.tick();
    if (rules == nullptr) return;
    has_side_work = replays.is_busy() || mover.is_busy() ||
                    (pipeline.dead_letter_topic && store.parked().awaits_dead_letters(pipeline.name));
    hands_over = hands_over || (!goes_idle && rules->should_hand_over());
  };
  const std::function should_end = [&](std::optional<Duration> quiet) {
    goes_idle = !hands_over && rules->should_idle(has_side_work ? std::nullopt : quiet);
    return hands_over || goes_idle;
  };
  const LeaseTransfer transfer{context_.candidacy, [&] { offer_lease(lease, stop); }};
  const SourceFeatures features = outbox.source().features();
  LeaderSession session({.pipeline = pipeline,
                         .ledger = lease,
                         .monitor = context_.monitor,
                         .memory = context_.memory,
                         .stop = stop,
                         .once = context_.once,
                         .outbox_id = store.outbox_id(),
                         .open_reader = open_reader,
                         .reads_log = features.log_slot != nullptr,
                         .shard = shard_,
                         .envelope_style = features.envelope_style,
                         .on_tick = on_tick,
                         .should_end = rules != nullptr ? should_end : nullptr,
                         .transfer = &transfer,
                         .earlier_problem = failures_ ? failures_->problem : ""},
                        claim, claimed_at);
  // The claim is freed, since it lists every blocked key and the core now has its own copy.
  claim = {};
  try {
    const Monitor::Leading leading(context_.monitor);
    session.run();
    if (goes_idle) {
      context_.monitor.on_idle(true);
      return IdleLease{lease.token(), store.leases().shards(pipeline.name).at(0).stored_position()};
    }
  } catch (const std::exception&) {
    const bool got_anywhere =
        session.has_recorded() ||
        (session.has_read() && Clock::now() - claimed_at > context_.candidacy.grace_period());
    if (got_anywhere) failures_ = {.since = Clock::now()};
    failed_first_reads_ = session.has_read() ? 0 : failed_first_reads_ + 1;
    throw;
  }
  lease.release();
  if (serves_replays && !hands_over) replays.finish();
  return std::nullopt;
}

void ShardElector::log_standing_by(const OutboxConnection& outbox) const {
  for (const auto& warning : operations::check_stored_sink(context_.pipeline, outbox.store().sinks()))
    context_.monitor.log(log::Level::warn, warning);
  log("standing by: another relay holds the lease");
}

void ShardElector::lead(const OutboxConnection& outbox, const Wakeup& stop) {
  for (std::int64_t looks = 1; !try_lead(outbox, stop); ++looks) {
    if (looks == 1) log_standing_by(outbox);
    context_.show_fault();
    if (context_.once && is_done_by_others(outbox)) return;
    if (stop.wait_until(Clock::now() + standby_interval)) return;
    if (looks % looks_per_recount == 0 &&
        outbox.store().leases().count_shards(context_.pipeline.name) != shard_.shards) {
      throw Resharded();
    }
  }
}

// For a standby under `once`: whether the leader has finished all that existed when this relay started.
bool ShardElector::is_done_by_others(const OutboxConnection& outbox) {
  const auto waited = Clock::now() - created_at_;
  const auto status = operations::read_status(outbox.store(), context_.pipeline.name, &outbox.source());
  const auto before = std::exchange(done_by_others_, status.published);
  if (before > 0) context_.monitor.on_progress(status.published - before);
  if (const auto& slot = status.slot) {
    if (log_end_at_start_ == 0) log_end_at_start_ = slot->log_end;
    if (log_end_at_start_ == 0 || slot->log_end - slot->lag_bytes < log_end_at_start_) return false;
  }
  // Only events written before this relay started count, because something is always pending while writers go
  // on.
  const auto is_newer = [&](Duration age) { return age + clock_margin < waited; };
  return (status.pending.events == 0 || (status.pending.oldest && is_newer(status.oldest_pending))) &&
         (status.retrying == 0 || is_newer(status.oldest_retrying)) && status.intents + status.replays == 0 &&
         (status.held == 0 || status.dead > 0);
}

}  // namespace outferry

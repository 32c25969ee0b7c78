#include "runtime/seat.hpp"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>

#include "databases/sql/schema.hpp"
#include "databases/sql/shards.hpp"
#include "databases/sql/status.hpp"
#include "runtime/failure.hpp"
#include "runtime/replay_crew.hpp"
#include "runtime/sink_recorder.hpp"
#include "runtime/term.hpp"
#include "support/text.hpp"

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

// The random part tells apart containers that share a host name and a process id.
std::string name_this_relay() {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return fmt::format("{}:{}:{:08x}", printable_ascii(host, 64), getpid(), std::random_device()());
}

}  // namespace

const std::string& this_relay() {
  static const std::string name = name_this_relay();
  return name;
}

std::unique_ptr<sql::Connection> Duty::connect() const {
  return sql::connect_current(*pipeline.database, {.timeout = pipeline.policy.lease});
}

sql::LeaseTerms Duty::lease_terms(std::int64_t shard) const {
  return {{pipeline.name, shard},
          this_relay(),
          pipeline.policy.lease,
          pipeline.max_event_bytes,
          [&own = candidacy] { return own.may_take_offer(); }};
}

void Duty::show_fault() const {
  if (!candidacy.is_withdrawn()) return;
  if (const auto fault = candidacy.find_fault())
    monitor.on_obstacle("standing by, unable to lead: " + *fault);
}

void Seat::log(std::string_view text) const {
  const auto prefix = share_.shards == 1 ? "" : fmt::format("shard {}: ", share_.shard);
  duty_.monitor.log(log::Level::info, prefix + std::string(text));
}

bool Seat::try_lead(sql::Connection& connection, const Wakeup& stop) {
  auto terms = duty_.lease_terms(share_.shard);
  if (failures_) terms.problem = failures_->problem;
  sql::SqlLedger ledger(connection, *duty_.pipeline.source, std::move(terms));
  const Instant claimed_at = Clock::now();
  auto claim = ledger.claim();
  if (!claim) {
    failures_.reset();
    return false;
  }
  try {
    if (failures_ && failures_->latest - failures_->since >= duty_.candidacy.patience()) {
      offer_lease(ledger, stop);
      failures_->since = Clock::now();
    }
    serve_term(connection, ledger, std::move(*claim), claimed_at, stop);
  } catch (const OfferTaken& taken) {
    failures_.reset();
    log(taken.what());
    return false;
  } catch (const std::exception& error) {
    failures_ = {failures_ ? failures_->since : claimed_at, Clock::now(), describe_retry(error)};
    throw;
  }
  failures_.reset();
  return true;
}

// A standby of any release only reads, so the one way to learn whether there is one is to let it claim.
void Seat::offer_lease(sql::SqlLedger& ledger, const Wakeup& stop) {
  duty_.candidacy.withdraw();
  ledger.offer();
  stop.wait_until(Clock::now() + offer_length);
  try {
    ledger.withdraw_offer();
  } catch (const sql::LeaseLost&) {
    throw OfferTaken();
  }
}

void Seat::serve_term(sql::Connection& connection, sql::SqlLedger& ledger, Claim claim, Instant claimed_at,
                      const Wakeup& stop) {
  const Pipeline& pipeline = duty_.pipeline;
  // The schema or the split may have changed while this relay stood by. With a lease held, the split cannot.
  sql::require_current_schema(*pipeline.database, connection);
  if (sql::count_shards(connection, pipeline.name) != share_.shards) {
    ledger.release();
    throw Resharded();
  }
  log(fmt::format("leading as {}, from {} to {}", this_relay(), pipeline.database->describe(),
                  pipeline.destination->describe()));
  SinkRecorder sink_recorder(pipeline, duty_.monitor);
  sink_recorder.record(connection);

  // The first read after a long stop looks through the whole backlog, so its deadline grows until it is met.
  const Duration read_timeout =
      std::max<Duration>(pipeline.policy.lease, 5s) * (1 << std::min(failed_first_reads_, 8));
  ReplayCrew replays(duty_, stop);
  const bool serves_replays = share_.shard == 0;
  // Not in the list below: GCC 12 destroys a nested list's members twice if a later item throws.
  const ShardId shard{pipeline.name, share_.shard};
  const ReaderStart reader_start{
      shard, claim.position, ledger.server(), pipeline.max_event_bytes, {.timeout = read_timeout}};
  const Succession succession{duty_.candidacy, [&] { offer_lease(ledger, stop); }};
  Term term({.pipeline = pipeline,
             .ledger = ledger,
             .monitor = duty_.monitor,
             .stop = stop,
             .once = duty_.once,
             .outbox_id = sql::outbox_id(connection),
             .reader_start = reader_start,
             .source = *pipeline.source,
             .share = share_,
             .form = pipeline.source->form(connection),
             .chores =
                 [&] {
                   sink_recorder.record(connection);
                   if (serves_replays) replays.tend(connection);
                 },
             .succession = &succession,
             .earlier_problem = failures_ ? failures_->problem : ""},
            claim, claimed_at);
  claim = {};
  try {
    const Monitor::Leading leading(duty_.monitor);
    term.run();
  } catch (const std::exception&) {
    const bool got_anywhere =
        term.has_recorded() || (term.has_read() && Clock::now() - claimed_at > duty_.candidacy.patience());
    if (got_anywhere) failures_ = {.since = Clock::now()};
    failed_first_reads_ = term.has_read() ? 0 : failed_first_reads_ + 1;
    throw;
  }
  ledger.release();
  if (serves_replays) replays.finish(connection);
}

void Seat::lead(sql::Connection& connection, const Wakeup& stop) {
  for (std::int64_t looks = 1; !try_lead(connection, stop); ++looks) {
    if (looks == 1) {
      for (const auto& warning : check_stored_sink(duty_.pipeline, connection)) {
        duty_.monitor.log(log::Level::warn, warning);
      }
      log("standing by: another relay holds the lease");
    }
    duty_.show_fault();
    if (duty_.once && is_done_by_others(connection)) return;
    if (stop.wait_until(Clock::now() + standby_interval)) return;
    if (looks % looks_per_recount == 0 &&
        sql::count_shards(connection, duty_.pipeline.name) != share_.shards) {
      throw Resharded();
    }
  }
}

bool Seat::is_done_by_others(sql::Connection& connection) {
  const auto waited = Clock::now() - created_at_;
  const auto status = sql::read_status(connection, duty_.pipeline.name, *duty_.pipeline.source);
  const auto before = std::exchange(done_by_others_, status.published);
  if (before > 0) duty_.monitor.on_progress(status.published - before);
  if (const auto lag = status.pending.slot_lag_bytes) {
    if (log_end_at_start_ == 0) log_end_at_start_ = status.pending.log_end;
    if (log_end_at_start_ == 0 || status.pending.log_end - *lag < log_end_at_start_) return false;
  }
  // While writers go on, something is always pending. Only what was written before our start matters.
  const auto is_newer = [&](Duration age) { return age + clock_margin < waited; };
  return (status.pending.events == 0 || (status.pending.oldest && is_newer(status.oldest_pending))) &&
         (status.retrying == 0 || is_newer(status.oldest_retrying)) && status.intents + status.replays == 0 &&
         (status.held == 0 || status.dead > 0);
}

}  // namespace outferry

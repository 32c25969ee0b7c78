#include "runtime/leader_session.hpp"

#include <poll.h>

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "runtime/failure.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr auto commands_interval = 250ms;
constexpr auto rest_interval = 250ms;
// Limits the schema checks of one load of parked events, because the same thread renews the lease.
constexpr auto longest_load_check = 100ms;
constexpr auto idle_log_interval = 2500ms;

// Unwinds a thread that comes back from its I/O to a term that has ended.
struct Ended : std::exception {};

std::string describe_failure(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return describe_retry(error);
  }
}

Policy policy_of(const SessionSetup& setup) {
  Policy policy = setup.pipeline.policy;
  // A log's position is recorded even while there are no events, because the WAL that is kept and the count
  // of pending events follow the position.
  if (setup.reads_log) policy.idle_record_interval = idle_log_interval;
  // max_rate applies to the whole pipeline, so each shard gets an equal part.
  if (policy.max_rate > 0) policy.max_rate = std::max<std::int64_t>(policy.max_rate / setup.shard.shards, 1);
  return policy;
}

}  // namespace

LeaderSession::LeaderSession(SessionSetup setup, const Claim& claim, Instant claimed_at)
    : setup_(std::move(setup)),
      relay_(policy_of(setup_), claim, claimed_at, setup_.monitor, std::random_device()()),
      sink_(setup_.pipeline.destination->open(setup_.outbox_id + "/" + setup_.pipeline.name)) {
  if (const auto& schemas = setup_.pipeline.route.schemas)
    checker_ = std::make_unique<SchemaChecker>(*schemas);
}

Router LeaderSession::make_router() const {
  const Pipeline& pipeline = setup_.pipeline;
  return {pipeline.route, pipeline.destination->traits(), setup_.outbox_id, pipeline.max_event_bytes,
          setup_.shard,   setup_.envelope_style,          checker_.get()};
}

void LeaderSession::run() {
  // The commands are applied before anything is read, in case the pipeline is paused.
  relay_.apply(setup_.ledger.commands());
  std::thread reading;
  std::thread sending;
  std::exception_ptr no_thread;
  try {
    // Nothing is read, and so nothing sent, unless both threads exist.
    sending = std::thread(&LeaderSession::guard, this, &LeaderSession::send_loop);
    reading = std::thread(&LeaderSession::guard, this, &LeaderSession::read_loop);
    guard(&LeaderSession::ledger_loop);
  } catch (const std::exception&) {
    no_thread = std::current_exception();
  }
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  cancel_reads_.raise();
  if (checker_) checker_->cancel();
  room_to_read_.notify_one();
  sink_->wake();
  if (sending.joinable()) sending.join();
  if (reading.joinable()) reading.join();
  if (no_thread || failure_) std::rethrow_exception(no_thread ? no_thread : failure_);
}

// Runs one thread's loop and keeps its failure. An exception from within the core, as when memory runs out,
// ends the term before the lock is released, and nothing more is recorded: the core may be half changed, and
// a commit taken from it could pass unsent events.
void LeaderSession::guard(void (LeaderSession::*loop)(Lock&)) noexcept {
  Lock lock(mutex_);
  try {
    if (!ending_) (this->*loop)(lock);
  } catch (const std::exception&) {
    if (!failure_ && !ending_) failure_ = std::current_exception();
    if (!std::exchange(failed_outside_core_, false)) ending_ = true;
    ledger_wakeup_.raise();
  }
}

template <typename Work>
void LeaderSession::unlocked(Lock& lock, Work work) {
  lock.unlock();
  try {
    work();
  } catch (const std::exception&) {
    lock.lock();
    failed_outside_core_ = true;
    throw;
  }
  lock.lock();
  if (ending_) throw Ended();
}

void LeaderSession::nudge_ledger() {
  if (drain_deadline_ || relay_.next_ledger_work_at() < ledger_sleeps_until_) {
    ledger_sleeps_until_ = Instant::min();
    ledger_wakeup_.raise();
  }
}

void LeaderSession::read_loop(Lock& lock) {
  Router router = make_router();
  // The reader is opened on this thread, so that the lease is renewed however long opening takes.
  std::unique_ptr<Reader> opened;
  unlocked(lock, [&] { opened = setup_.open_reader(cancel_reads_); });
  reader_ = std::move(opened);
  while (true) {
    relay_.limit_window(share_.bytes());
    const auto can_go_on = [&] { return ending_ || relay_.wants_read(); };
    if (!room_to_read_.wait_for(lock, rest_interval, can_go_on)) {
      unlocked(lock, [&] { reader_->rest(); });
      continue;
    }
    if (ending_) return;
    const BatchLimits limits = relay_.read_limits();
    Batch batch;
    unlocked(lock, [&] {
      batch = reader_->read(limits);
      router.route(batch);
    });
    const bool has_events = !batch.events.empty();
    has_read_ = true;
    const bool is_last = setup_.once && batch.covers_start;
    const bool should_wait = !batch.more && !is_last;
    const bool was_caught_up = std::exchange(is_caught_up_, !batch.more);
    if (has_events) event_read_at_ = Clock::now();
    relay_.admit(std::move(batch));
    if (is_last) relay_.end_input();
    if (is_last || (setup_.should_end && is_caught_up_ && !was_caught_up)) ledger_wakeup_.raise();
    nudge_ledger();
    unlocked(lock, [&] {
      if (has_events) sink_->wake();
      if (should_wait) reader_->wait();
    });
  }
}

void LeaderSession::send_loop(Lock& lock) {
  std::vector<Delivery> sends;
  std::vector<Report> reports;
  while (true) {
    const Instant now = Clock::now();
    relay_.report(now, reports);
    sink_watch_.on_reports(now, reports);
    if (!is_offering_) relay_.take_sends(now, sends);
    sink_watch_.on_sends(now, sends.size());
    nudge_ledger();
    const Instant deadline = std::min(is_offering_ ? Instant::max() : relay_.next_send_at(now), now + 500ms);
    unlocked(lock, [&] {
      reports.clear();
      if (!sends.empty()) sink_->send(sends);
      sends.clear();
      sink_->poll(deadline, reports);
    });
  }
}

void LeaderSession::ledger_loop(Lock& lock) {
  Router router = make_router();
  while (!is_over()) {
    if (do_ledger_work(router, lock)) continue;
    const Instant until = ledger_sleeps_until_ = std::min(relay_.next_ledger_work_at(), next_commands_at_);
    const int stop = drain_deadline_ ? -1 : setup_.stop.descriptor();
    unlocked(lock, [&] {
      ledger_wakeup_.wait_with(stop, POLLIN, until);
      ledger_wakeup_.clear();
    });
    ledger_sleeps_until_ = Instant::min();
  }
  relay_.flush();
  record(*relay_.take_commit(Clock::now()), lock);
}

std::optional<Duration> LeaderSession::quiet_time() const {
  if (!is_caught_up_ || !relay_.is_idle() || !recorded_problem_.empty()) return std::nullopt;
  return event_read_at_ ? std::chrono::duration_cast<Duration>(Clock::now() - *event_read_at_)
                        : Duration::max();
}

// A failed reader or sink ends the term as a stop does: what was delivered is recorded first.
bool LeaderSession::is_over() {
  const Instant now = Clock::now();
  if (!drain_deadline_ &&
      (failure_ || setup_.stop.is_raised() || (setup_.should_end && setup_.should_end(quiet_time())))) {
    relay_.drain();
    drain_deadline_ = now + drain_timeout;
  }
  if (drain_deadline_) return relay_.is_drained(now) || now >= *drain_deadline_;
  return relay_.is_finished();
}

// Each kind of work gets a turn, so that a stream of commits starves neither retries nor operators.
bool LeaderSession::do_ledger_work(Router& router, Lock& lock) {
  bool worked = false;
  if (auto commit = relay_.take_commit(Clock::now())) {
    record(std::move(*commit), lock);
    worked = true;
  }
  if (Clock::now() >= next_commands_at_) {
    apply_commands(lock);
    worked = true;
  }
  if (const auto lanes = relay_.take_load(Clock::now()); !lanes.empty()) {
    Load load;
    const BatchLimits limits{setup_.pipeline.policy.batch.events, relay_.read_limits().bytes};
    unlocked(lock, [&] {
      load = setup_.ledger.load(lanes, limits);
      router.route(load.batch, Clock::now() + longest_load_check);
    });
    relay_.loaded(std::move(load));
    worked = true;
  }
  if (worked) {
    room_to_read_.notify_one();
    sink_->wake();
  }
  return worked;
}

std::string LeaderSession::problem() const {
  if (failure_) return describe_failure(failure_);
  const Activity activity = setup_.monitor.activity();
  return activity.outage.empty() ? activity.obstacle : "sink unavailable: " + activity.outage;
}

void LeaderSession::record(Commit commit, Lock& lock) {
  commit.problem = recorded_problem_ = problem();
  commit.hot_key = recorded_hot_key_ = drain_deadline_ ? std::nullopt : hot_key_watch_.key();
  unlocked(lock, [&] { setup_.ledger.record(commit); });
  const auto progress = relay_.recorded() + std::ssize(commit.delivered) + std::ssize(commit.discarded) +
                        std::ranges::count(commit.updated, ParkedState::dead, &Parked::state);
  setup_.monitor.on_progress(progress);
  has_recorded_ |= progress > 0;
  if (commit.position && reader_) reader_->acknowledge(*commit.position);
}

void LeaderSession::apply_commands(Lock& lock) {
  OperatorCommands commands;
  unlocked(lock, [&] {
    if (setup_.on_tick) setup_.on_tick();
    commands = setup_.ledger.commands();
  });
  const bool applied_some = relay_.apply(commands);
  next_commands_at_ = Clock::now() + (applied_some ? 0ms : commands_interval);
  if (const Window& window = relay_.window(); setup_.reads_log) {
    setup_.monitor.on_window(window.size(), window.size() > 0 ? window.oldest().created_at : Timestamp());
  }
  if (commands.paused) setup_.monitor.on_paused();
  if (relay_.has_too_many_blocked_keys()) {
    setup_.monitor.on_obstacle(fmt::format(
        "not reading: {} keys are blocked by parked events; retry or discard them, or raise max_blocked_keys",
        setup_.pipeline.policy.max_blocked_keys));
  } else if (!has_read_ && !commands.paused && !setup_.earlier_problem.empty() &&
             Clock::now() - started_ > 500ms) {
    setup_.monitor.on_obstacle(setup_.earlier_problem);
  }
  hot_key_watch_.note(Clock::now(), relay_.find_hot_key());
  if (recorded_hot_key_ && !hot_key_watch_.key()) relay_.flush();
  // A commit is forced when a problem begins or ends, so that `status` shows it at once, however long the
  // lease.
  if (problem().empty() != recorded_problem_.empty()) relay_.flush();
  if (!commands.paused && should_give_way()) offer_lease(lock);
}

bool LeaderSession::should_give_way() {
  if (setup_.transfer == nullptr || drain_deadline_) return false;
  Candidacy& candidacy = setup_.transfer->candidacy;
  if (!sink_watch_.has_waited_since(Clock::now() - candidacy.grace_period())) return false;
  if (relay_.in_outage() || sink_watch_.was_unavailable()) return true;
  // Until its sends time out, only a check tells a sink that is slow from one that cannot be reached.
  const auto fault = sink_watch_.has_unanswered() ? candidacy.find_fault() : std::nullopt;
  if (fault) setup_.monitor.on_obstacle("the sink does not answer: " + *fault);
  return fault.has_value();
}

// Offers the lease to a standby. If nobody takes it the term goes on, so a lone relay keeps its window and
// its backoffs.
void LeaderSession::offer_lease(Lock& lock) {
  const auto record_now = [&] {
    relay_.flush();
    record(*relay_.take_commit(Clock::now()), lock);
  };
  is_offering_ = true;
  record_now();
  unlocked(lock, setup_.transfer->offer_lease);
  record_now();
  is_offering_ = false;
  sink_watch_.restart(Clock::now());
}

}  // namespace outferry

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <random>
#include <span>
#include <vector>

#include "core/blocked_lanes.hpp"
#include "core/failure_classifier.hpp"
#include "core/loaded_rows.hpp"
#include "core/open_sends.hpp"
#include "core/queue_table.hpp"
#include "core/read_pace.hpp"
#include "core/sink.hpp"
#include "core/throttle.hpp"
#include "core/window.hpp"

namespace outferry {

// Is told what becomes of events, for logs and metrics. An observer must not call the relay.
class Observer {
 public:
  virtual ~Observer() = default;
  // `is_outage`: the send failed, and the sink is more likely at fault than the event.
  virtual void on_report(const Event& event, const Report& report, bool is_outage) = 0;
  virtual void on_dead(const Event& event, const Parked& row) = 0;
};

// Ordering, retries, parking and the watermark for one term of leadership over one shard.
//
// A state machine with no thread, I/O or clock: the same calls with the same seed give the same results.
// Its driver asks for three kinds of work (reads, sends, ledger calls), does them side by side, and brings
// back the results. The driver serialises calls, and has at most one read and one ledger call under way.
// After a failed read or ledger call the relay is thrown away.
class Relay {
 public:
  // `claimed_at` is a moment before the claim was sent.
  Relay(const Policy& policy, const Claim& claim, Instant claimed_at, Observer& observer, std::uint64_t seed);

  bool wants_read() const { return may_read() && has_room_to_read(); }
  BatchLimits read_limits() const { return {pace_.allowance(), byte_limit(policy_.batch, 8)}; }
  // Keeps the window within this many bytes from now on, if the policy allows more.
  void limit_window(std::size_t bytes) { window_share_ = bytes; }
  void admit(Batch batch);
  void end_input() { input_ended_ = true; }

  void take_sends(Instant now, std::vector<Delivery>& sends);
  void report(Instant now, std::span<const Report> reports);
  // When take_sends() should run again even if nothing else happens.
  Instant next_send_at(Instant now) const;

  std::optional<Commit> take_commit(Instant now);
  std::int64_t recorded();  // call once the commit is stored; returns how many events it passed for good
  std::vector<Lane> take_load(Instant now);  // empty if there is nothing to load
  void loaded(Load load);
  bool apply(const OperatorCommands& commands);  // true if an intent could be applied
  // When take_commit() or take_load() may next have work.
  Instant next_ledger_work_at();

  // Starts a stop: the relay reads no more, and sends only what the watermark needs to pass all that was
  // delivered.
  void drain();
  // Whether nothing more will be sent soon, so that the last commit may be taken.
  bool is_drained(Instant now);
  // Makes a commit due at once.
  void flush() { flush_ = true; }

  // Whether the input has ended, and all of it is recorded as done, dead, or held behind a dead event.
  bool is_finished() const { return input_ended_ && is_idle(); }
  // Whether all that was read is recorded as done, dead, or held behind a dead event.
  bool is_idle() const;

  // Whether the sink is down, or fails every send.
  bool in_outage() const { return throttle_.is_down() || classifier_.fails_everything(); }
  // The key that holds the watermark back only because its many events go one at a time, if there is one.
  std::optional<std::string_view> find_hot_key();
  const Window& window() const { return window_; }
  bool has_too_many_blocked_keys() const { return blocked_.size() >= policy_.max_blocked_keys; }

 private:
  using Phase = BlockedLanes::Phase;
  using Verdict = Entry::Trouble::Verdict;
  template <typename T>
  using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

  // A failed event, and when the watermark must have passed it.
  struct RecordDeadline {
    Ordinal ordinal = 0;
    Instant at;
  };

  // relay.cpp: from admission to an outcome.
  std::size_t byte_limit(BatchLimits limits, std::size_t parts_of_share) const {
    return std::min(limits.bytes, std::max<std::size_t>(window_share_ / parts_of_share, 1));
  }
  bool may_read() const;
  bool has_room_to_read() const;
  // Reading then waits for the next commit, or such lanes could grow faster than loads empty them.
  bool outruns_loads() const { return held_behind_moving_lanes_ > policy_.batch.events / 4; }
  void enqueue(Entry& entry);
  bool can_send(const Queue& queue) const;
  bool may_send(Instant now) const;
  bool is_busy() const { return !ready_.empty() && !throttle_.is_probing(); }
  void advance(Queue& queue);
  void send_probes(Instant now, std::size_t most, std::vector<Delivery>& sends);
  void send_next(Instant now, Queue& queue, std::vector<Delivery>& sends, bool continues_run = false);
  void send_run(Instant now, Queue& queue, std::size_t most, Ordinal end, std::vector<Delivery>& sends);
  bool classify(Instant now, const Send& send, const Report& report);
  void note_trouble(Instant now);
  void act_on_failure(Instant now, Queue& queue);
  void finish(Entry& entry);

  // relay_parking.cpp: to the ledger and back.
  void park(Entry& entry, Lane lane, ParkedState state, Duration next_try_in = {});
  void park_as_dead(Queue& queue, OnDead on_dead);
  void postpone(Instant now, Queue& queue);
  void defer(Queue& queue, std::string_view reason);
  void block(Queue& queue, Instant due);
  void hold_all(Queue& queue);
  void resume_lane(Lane lane, std::span<Entry> entries, std::span<const Parked> rows, bool whole);
  void continue_after_loaded_rows(const Queue& queue);
  void note_change(Lane lane);
  bool is_recorded(const BlockedLanes::Blocked& blocked) const;
  bool has_changes_before(Ordinal end) const;
  bool has_room_to_load() const;
  Instant commit_due_at();

  // relay_eviction.cpp: parking the events that hold the watermark back.
  void watch_sends(Instant now);
  void clear_window(Instant now);
  bool is_watermark_awaited();
  void evict_through(Ordinal ordinal);
  void evict_loaded(Queue& queue);
  bool evict(Queue& queue);
  void detach(Entry& entry);

  Policy policy_;
  Observer& observer_;
  Window window_;
  BlockedLanes blocked_;
  Throttle throttle_;
  ReadPace pace_;
  FailureClassifier classifier_;
  std::minstd_rand random_;

  QueueTable queues_;
  // The queues that can send, oldest event first, which keeps the watermark close behind the sends.
  MinHeap<std::pair<Ordinal, Queue*>> ready_;
  MinHeap<std::pair<Instant, Lane>> quick_retries_;
  LoadedRows loaded_;
  OpenSends sends_;
  std::size_t window_share_ = SIZE_MAX;
  Ordinal newest_delivered_ = 0;
  Ordinal newest_failed_ = 0;
  RecordDeadline record_deadline_;
  Instant next_eviction_at_ = Instant::max();

  Commit changes_;  // changes to parked rows since the last commit was taken
  std::vector<Lane> loading_;
  std::size_t held_behind_moving_lanes_ = 0;  // new events, since the last commit was taken
  std::int64_t parked_for_retry_ = 0;  // events that the commit under way parks, and that will be sent later
  std::uint64_t commits_taken_ = 0;
  std::uint64_t commits_recorded_ = 0;
  Instant latest_;  // the time of the latest call to take_sends(), for calls that are not told the time
  Instant commit_taken_at_;
  Instant renewed_at_;
  bool flush_ = false;
  bool input_ended_ = false;
  bool paused_ = false;
  bool probes_go_first_ = false;
  bool has_intents_ = false;
  bool draining_ = false;
};

}  // namespace outferry

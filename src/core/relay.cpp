#include "core/relay.hpp"

#include <algorithm>
#include <cassert>
#include <map>
#include <utility>

namespace outferry {
namespace {

using namespace std::chrono_literals;

// A quick retry is made from memory, which is cheaper than parking, if the sink has room to spare. Only short
// pauses qualify, because the watermark waits meanwhile.
constexpr int quick_tries = 3;
constexpr auto longest_quick_pause = 200ms;

bool is_sendable(const Entry& entry) {
  const Event& event = *entry.event;
  return event.defect.empty() && !event.skipped && !event.is_unchecked &&
         entry.verdict() != Entry::Trouble::Verdict::dead;
}

// A run overtakes the events of other keys, which is worth it only for a key that has fallen this far behind.
constexpr int backlog_for_run = 16;
// The same while the window is half full, when its slowest key sets the pace for all.
constexpr int backlog_for_run_in_full_window = 4;
constexpr int backlog_of_hot_key = 100;

bool has_backlog(const Entry& first, int events) {
  const Entry* entry = &first;
  for (int count = 1; count < events && entry != nullptr; ++count) entry = entry->next;
  return entry != nullptr;
}

bool says_sink_is_down(const Report& report) {
  return report.outcome == Outcome::down ||
         (report.outcome == Outcome::unavailable && report.retry_after > Duration::zero());
}

}  // namespace

Relay::Relay(const Policy& policy, const Claim& claim, Instant claimed_at, Observer& observer,
             std::uint64_t seed)
    : policy_(policy),
      observer_(observer),
      window_(claim.next_ordinal),
      blocked_(policy, seed + 1),
      throttle_(policy, seed + 2),
      pace_(policy),
      classifier_(policy, seed + 3),
      random_(static_cast<std::uint32_t>(seed)),
      queues_(policy.window.events),
      sends_(policy),
      latest_(claimed_at),
      commit_taken_at_(claimed_at),
      renewed_at_(claimed_at) {
  for (const Parked& head : claim.heads) {
    // Under `skip`, a row that died under `block` is loaded and moved aside.
    const bool blocks = head.state == ParkedState::dead && policy.on_dead == OnDead::block;
    auto& blocked =
        blocked_.set(head.lane, blocks ? Phase::dead : Phase::waiting, claimed_at + head.next_try_in);
    blocked.last_parked = head.ordinal;
    if (head.state == ParkedState::retrying) blocked.tries = Tries::inherited();
  }
}

bool Relay::may_read() const {
  return !input_ended_ && !paused_ && !draining_ && !has_too_many_blocked_keys() && !outruns_loads() &&
         pace_.allowance() > 0;
}

bool Relay::has_room_to_read() const {
  return window_.size() == 0 || (window_.size() + policy_.batch.events <= policy_.window.events &&
                                 window_.bytes() + read_limits().bytes <= byte_limit(policy_.window, 1));
}

void Relay::admit(Batch batch) {
  window_.append(std::move(batch), [this](Entry& entry) { enqueue(entry); });
}

void Relay::enqueue(Entry& entry) {
  if (entry.event->skipped) {
    entry.state = Entry::State::done;
    return;
  }
  const auto& key = entry.event->record.key;
  const Lane lane = key && policy_.ordering != Ordering::none ? lane_of(*key) : -entry.ordinal;
  const auto* blocked = blocked_.find(lane);
  // Events held behind a dead event do not count against the read pace: they say nothing of the sink's
  // health.
  if (blocked == nullptr || blocked->phase != Phase::dead) pace_.spend_one();
  const bool selected = blocked != nullptr && blocked->phase == Phase::selected;
  if (blocked != nullptr && !selected && !(blocked->phase == Phase::loaded && blocked->whole)) {
    if (blocked->phase == Phase::cleared || blocked->phase == Phase::loaded) ++held_behind_moving_lanes_;
    park(entry, lane, ParkedState::held);
    return;
  }
  Queue& queue = queues_.find_or_add(lane);
  queue.suspended |= selected;
  queue.insert(entry, nullptr);
  advance(queue);
}

bool Relay::can_send(const Queue& queue) const {
  if (queue.unsent == nullptr || queue.refused || queue.suspended) return false;
  if (!is_sendable(*queue.unsent)) return false;
  // No send is pipelined behind a retry, since the retry is likely to fail again.
  return queue.in_flight == 0 || (policy_.ordering == Ordering::pipelined && !queue.head->trouble);
}

// Settles the events at the head that need no send. Then adds the queue to the ready heap if it can send, or
// destroys it if it is empty.
void Relay::advance(Queue& queue) {
  while (queue.head != nullptr && queue.in_flight == 0 && !queue.suspended) {
    Entry& head = *queue.head;
    if (head.event->skipped) {
      // A skipped event in a queue was parked under another filter, so only an operator may drop it.
      head.troubled().row.last_error =
          "it was parked before the pipeline's topics or types were narrowed; widen them and retry it, or "
          "discard it";
      park_as_dead(queue, OnDead::skip);
    } else if (!head.event->defect.empty() || head.verdict() == Verdict::dead) {
      if (head.verdict() != Verdict::dead) {
        ++head.troubled().tries.attempts;
        head.trouble->row.last_error = head.event->defect;
      }
      park_as_dead(queue, policy_.on_dead);
    } else if (head.event->is_unchecked) {
      defer(queue, "not sent yet: its schema check is slow, and goes on in the background");
    } else {
      break;
    }
  }
  if (queue.ready) return;
  if (queue.head == nullptr) {
    queues_.erase(queue);
  } else if (can_send(queue)) {
    queue.ready = true;
    ready_.emplace(queue.unsent->ordinal, &queue);
  }
}

// Sending stops a tenth of the lease before the lease expires. The margin covers clocks that run at slightly
// different speeds, and sends already on their way.
bool Relay::may_send(Instant now) const { return !paused_ && now < renewed_at_ + policy_.lease * 9 / 10; }

void Relay::take_sends(Instant now, std::vector<Delivery>& sends) {
  latest_ = now;
  for (; !quick_retries_.empty() && quick_retries_.top().first <= now; quick_retries_.pop()) {
    Queue& queue = queues_.find_or_add(quick_retries_.top().second);
    queue.suspended = false;
    advance(queue);
  }
  watch_sends(now);
  pace_.refill(now);
  clear_window(now);
  if (!may_send(now)) return;

  // While probing, the loop below sends only parked events, which the retry budget has already paced.
  const bool is_probing = throttle_.is_probing();
  const Ordinal end = draining_ ? newest_delivered_ : is_probing ? window_.begin() : window_.end();
  const std::size_t before = sends.size();
  const std::size_t allowance = throttle_.allowance(now);
  const auto allowed = [&] { return allowance - (sends.size() - before); };
  // Parked events and probes take turns at going first. With room for few sends, either could starve the
  // other.
  const bool sends_probes = is_probing && !draining_;
  if (sends_probes && probes_go_first_) send_probes(now, allowed(), sends);
  while (allowed() > 0 && sends_.room() > 0 && !ready_.empty() && ready_.top().first < end) {
    Queue& queue = *ready_.top().second;
    ready_.pop();
    queue.ready = false;
    if (can_send(queue) && queue.unsent->ordinal < end) {
      if (!is_probing && queue.in_flight == 0 && sends_.would_hang(now, *queue.head->event)) {
        newest_failed_ = std::max(newest_failed_, queue.head->ordinal);
        note_trouble(now);
        defer(queue, "not sent yet: the sink does not answer other events of this topic and type");
      } else {
        send_run(now, queue, is_probing ? 1 : allowed(), end, sends);
      }
    }
    advance(queue);
  }
  if (sends_probes && !probes_go_first_) send_probes(now, allowed(), sends);
  if (sends_probes && sends.size() > before) probes_go_first_ = !probes_go_first_;
  throttle_.spend(sends.size() - before);
}

// Sends a round of probes: the newest event of some categories, and then random events, because the oldest
// events may be the only ones that the sink refuses. A sink that is down gets the oldest, which keeps the
// watermark close behind when the sink returns.
void Relay::send_probes(Instant now, std::size_t most, std::vector<Delivery>& sends) {
  most = std::min({most, sends_.room(), throttle_.probe_allowance(now)});
  if (most == 0) return;
  std::vector<Queue*> queues;
  for (; !ready_.empty() && !(throttle_.is_down() && queues.size() >= most); ready_.pop()) {
    queues.push_back(ready_.top().second);
  }
  std::map<Category, Queue*> newest;
  for (Queue* queue : queues) {
    if (can_send(*queue)) newest[category_of(*queue->unsent->event)] = queue;
  }
  std::vector<Queue*> chosen;
  chosen.reserve(newest.size() + most);
  for (const auto& [category, queue] : newest) chosen.push_back(queue);
  std::ranges::shuffle(chosen, random_);
  std::ranges::sample(queues, std::back_inserter(chosen), static_cast<std::ptrdiff_t>(most), random_);

  const std::size_t before = sends.size();
  for (Queue* queue : chosen) {
    if (sends.size() - before < most && queue->in_flight == 0 && can_send(*queue))
      send_next(now, *queue, sends);
  }
  throttle_.spend_probes(now, sends.size() - before);
  for (Queue* queue : queues) {
    queue->ready = false;
    advance(*queue);
  }
}

void Relay::send_next(Instant now, Queue& queue, std::vector<Delivery>& sends, bool continues_run) {
  Entry& entry = *std::exchange(queue.unsent, queue.unsent->next);
  assert(entry.state == Entry::State::queued);
  entry.state = Entry::State::in_flight;
  ++queue.in_flight;
  Send& send = sends_.begin(now, entry, classifier_.on_send(), continues_run);
  entry.send = &send;
  // While sends hang, each new send gets a copy of its event. More sends are likely to hang, and without a
  // copy each would keep its whole batch in memory when evicted.
  const bool has_hung = entry.reloaded != nullptr && entry.trouble && entry.trouble->tries.hung_bytes > 0;
  if (has_hung || sends_.has_overdue() || loaded_.has_evicted()) send.copy = copy_of(*entry.event);
  const Event& event = send.copy ? send.copy->events.front() : *entry.event;
  sends.push_back({reinterpret_cast<Ticket>(&send), &event.message, continues_run});
  if (has_hung) evict_loaded(queue);
}

// Sends the next event, and with it those that follow on the same topic. An event that has failed goes alone,
// so that its next outcome is its own.
void Relay::send_run(Instant now, Queue& queue, std::size_t most, Ordinal end, std::vector<Delivery>& sends) {
  const Entry& first = *queue.unsent;
  most = first.trouble ? 1 : std::min({most, policy_.runs.longest.events, std::size_t{queue.run_limit}});
  send_next(now, queue, sends);
  if (most == 1 || queue.unsent == nullptr) return;
  const Message& message = first.event->message;
  const bool is_window_full = window_.size() >= policy_.window.events / 2;
  const bool may_overtake =
      has_backlog(first, is_window_full ? backlog_for_run_in_full_window : backlog_for_run);
  if (!may_overtake && policy_.runs.needs_backlog) return;
  for (std::size_t bytes = first.event->record.bytes(); --most > 0 && queue.unsent != nullptr;) {
    const Entry& next = *queue.unsent;
    if (!may_overtake && next.ordinal != next.previous->ordinal + 1) return;
    const Message& other = next.event->message;
    bytes += next.event->record.bytes();
    if (next.trouble || !is_sendable(next) || next.ordinal >= end || bytes > policy_.runs.longest.bytes ||
        other.topic != message.topic || other.key != message.key || other.partition != message.partition)
      return;
    send_next(now, queue, sends, /*continues_run=*/true);
    first.send->is_in_run = true;
  }
}

// A sink that cannot take a run just now delivers its first event alone, which keeps the key's limit at one
// or two.
std::optional<std::string_view> Relay::find_hot_key() {
  if (policy_.ordering != Ordering::strict || !ready_.empty() || window_.watermark() == window_.end())
    return std::nullopt;
  const Entry& head = window_.at_watermark();
  const bool goes_singly = policy_.runs.longest.events == 1 || head.queue->run_limit <= 2;
  const bool is_moving = head.send != nullptr && !head.send->is_overdue && !head.trouble;
  if (!goes_singly || !is_moving || !has_backlog(head, backlog_of_hot_key)) return std::nullopt;
  return head.event->record.key;
}

Instant Relay::next_send_at(Instant now) const {
  return std::min({quick_retries_.empty() ? Instant::max() : quick_retries_.top().first,
                   ready_.empty() ? Instant::max() : throttle_.next_allowance(now),
                   sends_.next_overdue_at(classifier_.newest_delivered()), next_eviction_at_});
}

void Relay::report(Instant now, std::span<const Report> reports) {
  // Deliveries count first, so that the order of reports within a group decides nothing.
  std::size_t delivered = 0;
  for (const Report& report : reports) {
    if (report.outcome != Outcome::delivered) continue;
    const Send& send = *reinterpret_cast<Send*>(report.ticket);
    classifier_.on_delivered(send.stamp, send.entry->tries());
    sends_.on_delivered(now, send);
    ++delivered;
  }
  if (delivered > 0) {
    changes_.published += static_cast<std::int64_t>(delivered);
    throttle_.on_delivered();
    pace_.on_delivered();
    blocked_.on_delivered(now, delivered, is_busy());
  }
  for (const Report& report : reports) {
    Send& send = *reinterpret_cast<Send*>(report.ticket);
    Entry& entry = *send.entry;
    assert(entry.state == Entry::State::in_flight);
    Queue& queue = *entry.queue;
    --queue.in_flight;
    const bool is_delivered = report.outcome == Outcome::delivered;
    if (!is_delivered) {
      entry.state = Entry::State::queued;
      queue.refused = true;
      queue.run_limit = 1;
    } else if (!send.continues_run && !queue.refused) {
      queue.run_limit = static_cast<std::uint16_t>(std::min(2 * queue.run_limit, UINT16_MAX));
    }
    if (is_delivered || !send.is_in_run || says_sink_is_down(report))
      observer_.on_report(*entry.event, report, !is_delivered && classify(now, send, report));
    sends_.end(*std::exchange(entry.send, nullptr));
    if (is_delivered) finish(entry);
    if (queue.refused && queue.in_flight == 0) act_on_failure(now, queue);
    advance(queue);
  }
}

// Gives the entry of an undelivered send its verdict. Returns whether the failure looks like an outage.
bool Relay::classify(Instant now, const Send& send, const Report& report) {
  Entry& entry = *send.entry;
  const bool is_down = says_sink_is_down(report);
  if (is_down) {
    throttle_.on_down(now, report.retry_after);
    note_trouble(now);
    if (entry.trouble) entry.trouble->verdict = Verdict::none;
    // An event that was loaded from the parked table is parked again, where an operator can reach it.
    if (entry.reloaded == nullptr) return true;
  }
  auto& trouble = entry.troubled();
  if (report.error != trouble.row.last_error) trouble.tries.on_other_error();
  const RetryDecision decision =
      is_down ? RetryDecision{.is_outage = true, .pause = classifier_.inconclusive_pause(trouble.tries)}
              : classifier_.on_failure(now, send.stamp, report.outcome, trouble.tries, entry.next != nullptr);
  trouble.verdict = decision.is_dead ? Verdict::dead : Verdict::retry;
  trouble.row.last_error = report.error;
  trouble.pause = decision.pause;
  const bool hung_before = std::exchange(trouble.tries.hung_bytes, 0) > 0;
  if (send.is_overdue && report.outcome == Outcome::unavailable && !report.is_unconfirmed) {
    const auto took = std::chrono::duration_cast<Duration>(now - send.began_at);
    trouble.tries.hung_bytes = entry.event->message.payload.value_or("").size() + 1;
    if (hung_before) blocked_.on_hung(now, took);
    // The pause grows to the time that the send hung, up to a limit. Without that, the event would nearly
    // always be in flight, and out of an operator's reach.
    trouble.pause = std::max(decision.pause, std::min(took, policy_.max_outage_backoff));
  }
  newest_failed_ = std::max(newest_failed_, entry.ordinal);
  if (!is_down) throttle_.on_answer();
  if (!decision.is_dead) note_trouble(now);
  return decision.is_outage;
}

void Relay::note_trouble(Instant now) {
  if (classifier_.passes_nothing()) throttle_.start_probing();
  if (throttle_.is_probing()) blocked_.on_outage();
  pace_.on_trouble(now, window_.size(), throttle_.is_probing());
}

// Runs once all of a lane's sends are back. Only the head's verdict is acted on; the rest are sent again.
void Relay::act_on_failure(Instant now, Queue& queue) {
  queue.refused = false;
  queue.unsent = queue.head;
  Entry& head = *queue.head;
  if (head.verdict() != Verdict::retry) return;
  const bool has_spare_room = ready_.size() < policy_.max_in_flight && !throttle_.is_probing() && !draining_;
  if (has_spare_room && head.reloaded == nullptr && head.trouble->tries.failures < quick_tries &&
      head.trouble->tries.hung_bytes == 0 && head.trouble->pause <= longest_quick_pause) {
    queue.suspended = true;
    quick_retries_.emplace(now + head.trouble->pause, queue.lane);
  } else {
    postpone(now, queue);
  }
}

void Relay::finish(Entry& entry) {
  Queue& queue = *entry.queue;
  queue.remove(entry);
  entry.state = Entry::State::done;
  newest_delivered_ = std::max(newest_delivered_, entry.ordinal);
  if (entry.reloaded == nullptr) return;
  if (entry.trouble) blocked_.on_retry_settled();
  changes_.delivered.push_back(entry.ordinal);
  note_change(queue.lane);
  continue_after_loaded_rows(queue);
  loaded_.release(*entry.reloaded);
}

void Relay::drain() {
  draining_ = true;
  // While probing, the unsent events before a delivered one cannot be sent, so they are parked. The position
  // can then pass the delivered event, which saves the next leader a duplicate.
  if (throttle_.is_probing() && !throttle_.is_down()) evict_through(newest_delivered_);
}

bool Relay::is_drained(Instant now) {
  if (sends_.size() > 0) return false;
  const bool stuck = !may_send(now) || throttle_.is_probing();
  const bool has_sends =
      !quick_retries_.empty() || (!ready_.empty() && ready_.top().first < newest_delivered_);
  return stuck || !has_sends || window_.watermark() > newest_delivered_;
}

bool Relay::is_idle() const {
  return window_.size() == 0 && blocked_.all_dead() && loaded_.empty() &&
         !has_changes_before(window_.end()) && !has_intents_ && commits_recorded_ == commits_taken_;
}

}  // namespace outferry

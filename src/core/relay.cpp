#include "core/relay.hpp"

#include <algorithm>
#include <cassert>
#include <limits>
#include <utility>

namespace outferry {
namespace {
// What it takes to tell an event that the sink will not answer from a sink that answers nothing.
constexpr int outages_to_stall = 4;
constexpr int overtakes_to_stall = 3;
constexpr std::size_t scouts_per_round = 4;
}  // namespace

Relay::Relay(const Policy& policy, const Claim& claim, Instant claimed_at, Observer& observer,
             std::uint64_t seed)
    : policy_(policy),
      observer_(observer),
      window_(claim.next_ordinal),
      blocked_(policy, seed + 1),
      throttle_(policy, seed + 2),
      retry_backoff_(policy.retry_backoff, policy.max_retry_backoff, seed + 3),
      queues_(policy.window.events),
      commit_taken_at_(claimed_at),
      renewed_at_(claimed_at) {
  for (const Parked& head : claim.heads) {
    // Under `skip`, a row that died under `block` is loaded and moved aside.
    const bool blocks = head.state == ParkedState::dead && policy.on_dead == OnDead::block;
    blocked_.set(head.lane, blocks ? Phase::dead : Phase::waiting, claimed_at + head.next_try_in);
  }
}

bool Relay::wants_read() const {
  if (input_ended_ || paused_ || draining_ || has_too_many_blocked_keys()) return false;
  return window_.size() == 0 || (window_.size() + policy_.batch.events <= policy_.window.events &&
                                 window_.bytes() + policy_.batch.bytes <= policy_.window.bytes);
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
  const bool selected = blocked != nullptr && blocked->phase == Phase::selected;
  if (blocked != nullptr && !selected && !(blocked->phase == Phase::loaded && blocked->whole)) {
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
  const Event& next = *queue.unsent->event;
  if (!next.defect.empty() || next.skipped || queue.unsent->verdict() == Verdict::dead) return false;
  return queue.in_flight == 0 || policy_.ordering == Ordering::pipelined;
}

// Settles what needs no send, then lines the queue up or, if it is empty, destroys it.
void Relay::advance(Queue& queue) {
  while (queue.head != nullptr && queue.in_flight == 0 && !queue.suspended) {
    Entry& head = *queue.head;
    if (head.event->skipped) {
      finish(head);
    } else if (!head.event->defect.empty() || head.verdict() == Verdict::dead) {
      if (head.verdict() != Verdict::dead) {
        ++head.attempts;
        head.troubled().row.last_error = head.event->defect;
      }
      bury(queue);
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

// The margin covers clocks that run at slightly different speeds, and sends already on their way.
bool Relay::may_send(Instant now) const { return !paused_ && now < renewed_at_ + policy_.lease * 9 / 10; }

void Relay::take_sends(Instant now, std::vector<Delivery>& sends) {
  for (; !quick_retries_.empty() && quick_retries_.top().first <= now; quick_retries_.pop()) {
    Queue& queue = queues_.find_or_add(quick_retries_.top().second);
    queue.suspended = false;
    advance(queue);
  }
  if (!may_send(now)) return;

  const std::size_t before = in_flight_;
  const std::size_t most = before + throttle_.allowance(now, in_flight_);
  if (in_flight_ < most && !draining_ && std::exchange(wants_scouts_, false)) {
    send_scouts(std::min(most, before + scouts_per_round), sends);
  }
  while (in_flight_ < most && !ready_.empty() && !(draining_ && ready_.top().first > last_sent_)) {
    Queue& queue = *ready_.top().second;
    ready_.pop();
    queue.ready = false;
    if (can_send(queue)) send_next(queue, sends);
    advance(queue);
  }
  throttle_.spend(in_flight_ - before);
}

// The oldest events may be the only ones that the sink is unavailable for. So a round of probes begins with
// those that it has turned away least often, whose delivery would tell.
void Relay::send_scouts(std::size_t most_in_flight, std::vector<Delivery>& sends) {
  std::vector<Queue*> queues;
  for (; !ready_.empty(); ready_.pop()) queues.push_back(ready_.top().second);
  std::ranges::stable_sort(queues, {},
                           [](Queue* queue) { return queue->unsent ? queue->unsent->outages : 0; });
  for (Queue* queue : queues) {
    queue->ready = false;
    if (in_flight_ < most_in_flight && can_send(*queue)) send_next(*queue, sends);
    advance(*queue);
  }
}

void Relay::send_next(Queue& queue, std::vector<Delivery>& sends) {
  Entry& entry = *std::exchange(queue.unsent, queue.unsent->next);
  assert(entry.state == Entry::State::queued);
  entry.state = Entry::State::in_flight;
  if (entry.tries == 0 && entry.outages == 0) entry.deliveries_seen = deliveries_;
  last_sent_ = std::max(last_sent_, entry.ordinal);
  ++queue.in_flight;
  ++in_flight_;
  sends.push_back({reinterpret_cast<Ticket>(&entry), &entry.event->message});
}

Instant Relay::next_send_at(Instant now) const {
  return std::min(quick_retries_.empty() ? Instant::max() : quick_retries_.top().first,
                  ready_.empty() ? Instant::max() : throttle_.next_allowance(now));
}

void Relay::report(Instant now, std::span<const Report> reports) {
  // Deliveries count first, so that the order of reports within a group decides nothing.
  const auto delivered = std::ranges::count(reports, Outcome::delivered, &Report::outcome);
  if (delivered > 0) {
    deliveries_ += delivered;
    changes_.published += delivered;
    throttle_.on_delivered();
    blocked_.on_delivered();
  }
  for (const Report& report : reports) {
    Entry& entry = *reinterpret_cast<Entry*>(report.ticket);
    assert(entry.state == Entry::State::in_flight);
    Queue& queue = *entry.queue;
    --queue.in_flight;
    --in_flight_;
    observer_.on_report(*entry.event, report);
    if (report.outcome == Outcome::delivered) {
      finish(entry);
    } else {
      judge(now, entry, report);
    }
    if (queue.refused && queue.in_flight == 0) act_on_refusal(now, queue);
    advance(queue);
  }
}

void Relay::judge(Instant now, Entry& entry, const Report& report) {
  entry.state = Entry::State::queued;
  entry.queue->refused = true;
  if (report.outcome == Outcome::unavailable || report.outcome == Outcome::down) {
    judge_outage(now, entry, report);
    return;
  }
  // A sink that fails everything is an outage, so a failure counts only while something else gets through.
  const bool counts = report.outcome == Outcome::rejected || deliveries_ > entry.deliveries_seen;
  if (!counts && entry.tries == 0 && entry.reloaded == nullptr) throttle_.on_suspect();
  entry.deliveries_seen = deliveries_;
  ++entry.tries;
  entry.attempts += counts ? 1 : 0;
  const bool dies = report.outcome == Outcome::rejected || (counts && entry.attempts >= policy_.max_attempts);
  entry.troubled().verdict = dies ? Verdict::dead : counts ? Verdict::retry : Verdict::suspect;
  entry.trouble->row.last_error = report.error;
}

// One event can look like an outage, as when it crashes a webhook's handler. Left in the window, it would
// stop every key, out of an operator's reach. So it is parked, with no attempt counted, if others keep
// passing it.
void Relay::judge_outage(Instant now, Entry& entry, const Report& report) {
  const std::uint64_t passed_by = deliveries_ - std::exchange(entry.deliveries_seen, deliveries_);
  // During one timeout the rest of the window may be delivered, which leaves no evidence for later tries.
  const int evidence = passed_by > 2 * queues_.size() ? overtakes_to_stall : passed_by > 0 ? 1 : 0;
  if (entry.outages < std::numeric_limits<std::uint16_t>::max()) ++entry.outages;
  entry.overtakes = static_cast<std::uint8_t>(std::min(entry.overtakes + evidence, overtakes_to_stall));
  const bool is_singled_out = entry.outages >= outages_to_stall && entry.overtakes == overtakes_to_stall;
  // A row that is parked already goes back at once. Its lane's pauses then spare the sink.
  if (report.retry_after == Duration::zero() && (is_singled_out || entry.reloaded != nullptr)) {
    entry.troubled().verdict = is_singled_out || passed_by > 0 ? Verdict::stalled : Verdict::suspect;
    entry.trouble->row.last_error = report.error;
    return;
  }
  if (entry.trouble) entry.trouble->verdict = Verdict::none;
  throttle_.on_unavailable(now, report.retry_after, passed_by > 0);
  wants_scouts_ = true;
}

// Runs once all of a lane's sends are back. Only the head's verdict is acted on; the rest are sent again.
void Relay::act_on_refusal(Instant now, Queue& queue) {
  queue.refused = false;
  queue.unsent = queue.head;
  Entry& head = *queue.head;
  if (head.verdict() == Verdict::none || head.verdict() == Verdict::dead) return;
  if (head.reloaded != nullptr || head.verdict() == Verdict::stalled || head.tries >= policy_.quick_tries ||
      draining_ || throttle_.fails_everything()) {
    postpone(now, queue);
    return;
  }
  queue.suspended = true;
  // The whole window waits for a quick retry, so a long backoff applies only once the event is parked.
  const Duration longest = std::chrono::milliseconds(200);
  quick_retries_.emplace(now + std::min(retry_backoff_.after(head.tries), longest), queue.lane);
}

void Relay::finish(Entry& entry) {
  Queue& queue = *entry.queue;
  queue.remove(entry);
  entry.state = Entry::State::done;
  if (entry.reloaded == nullptr) return;
  changes_.delivered.push_back(entry.ordinal);
  note_change(queue.lane);
  blocked_.find(queue.lane)->stalls = 0;
  continue_after_loaded_rows(queue);
  release(entry);
}

void Relay::drain() { draining_ = true; }

bool Relay::is_drained(Instant now) {
  if (in_flight_ > 0) return false;
  const bool stuck = !may_send(now) || throttle_.in_outage();
  const bool has_sends = !quick_retries_.empty() || (!ready_.empty() && ready_.top().first <= last_sent_);
  return stuck || !has_sends || window_.watermark() > last_sent_;
}

bool Relay::is_finished() const {
  return input_ended_ && window_.size() == 0 && blocked_.all_dead() && reloaded_.empty() && !has_changes() &&
         !has_intents_ && commits_recorded_ == commits_taken_;
}

}  // namespace outferry

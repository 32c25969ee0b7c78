// The part of Relay that keeps slow and failing events from holding the watermark back. To evict a lane is to
// park its events though no verdict asks for it: they are unanswered, or wait for their turn.

#include <algorithm>
#include <utility>

#include "core/relay.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// How long a failed event may wait in memory for the watermark. Until it is recorded, an operator cannot see
// it and it is not retried.
constexpr auto longest_unrecorded = 3s;
// A send is not evicted before this age, because parking costs more than a short wait for a late answer.
constexpr auto least_age_to_evict = 250ms;
// When this many are overdue together, as while one of a broker's partitions pauses, parking them all would
// take seconds. So the first eviction waits longer.
constexpr std::size_t many_overdue = 256;
constexpr auto least_age_to_evict_many = 2s;
// The memory that evicted events may keep until their sends end, as a multiple of the window's bytes.
constexpr std::size_t evicted_windows = 3;

const Send* oldest_send(const Queue& queue) {
  const Entry* entry = queue.head;
  while (entry != queue.unsent && entry->send == nullptr) entry = entry->next;
  return entry != queue.unsent ? entry->send : nullptr;
}

// Returns the state in which to park an evicted lane's first event, and gives the event a reason if it has
// none. As `retrying`, the event is listed, raises the alert for late events, and can be discarded. A row
// that is parked already is left as it is.
ParkedState explain_eviction(Entry& head) {
  if (head.reloaded != nullptr) return ParkedState::held;
  std::string& error = head.troubled().row.last_error;
  if (error.empty()) {
    error = head.state == Entry::State::in_flight
                ? "the sink has not answered yet"
                : "not sent yet: it waits for its turn while other events fail";
  }
  return ParkedState::retrying;
}

}  // namespace

void Relay::watch_sends(Instant now) {
  while (const Send* send = sends_.take_overdue(now, classifier_.newest_delivered())) {
    const Entry& entry = *send->entry;
    // An overdue probe counts as a failed one.
    if (throttle_.is_probing()) newest_failed_ = std::max(newest_failed_, entry.ordinal);
    if (!send->continues_run) classifier_.on_overdue(send->stamp, entry.tries());
    note_trouble(now);
    if (entry.reloaded != nullptr) evict_loaded(*entry.queue);
  }
}

void Relay::clear_window(Instant now) {
  next_eviction_at_ = Instant::max();
  const bool is_halted = paused_ || throttle_.is_down() || throttle_.is_paused(now);
  if (is_halted || window_.watermark() > record_deadline_.ordinal) {
    record_deadline_ = {newest_failed_, now + longest_unrecorded};
  }
  if (is_halted) return;
  if (now >= record_deadline_.at) evict_through(record_deadline_.ordinal);

  while (window_.watermark() < window_.end()) {
    Queue& queue = *window_.at_watermark().queue;
    const Send* send = oldest_send(queue);
    const bool awaits_load = !has_room_to_load() && blocked_.selected().contains(queue.lane);
    if (!awaits_load && (send == nullptr || !send->is_overdue)) return;
    if (!is_watermark_awaited()) return;
    const bool is_costly = sends_.overdue() >= many_overdue && !loaded_.has_evicted() && !draining_;
    const Duration least_age = is_costly ? least_age_to_evict_many : least_age_to_evict;
    const Instant due =
        awaits_load ? now : std::max(send->began_at + least_age, send->overdue_at + time_to_catch_up);
    if (now < due) {
      next_eviction_at_ = due;
      return;
    }
    if (!evict(queue)) return;
  }
}

// Whether a stop, a read or a load cannot go ahead until the watermark moves.
bool Relay::is_watermark_awaited() {
  const auto has_unrecorded_rows = [&](Lane lane) {
    return blocked_.find(lane)->last_parked >= window_.watermark();
  };
  return draining_ || (may_read() && !has_room_to_read()) ||
         std::ranges::any_of(blocked_.selected(), has_unrecorded_rows);
}

void Relay::evict_through(Ordinal ordinal) {
  while (window_.watermark() <= ordinal && evict(*window_.at_watermark().queue)) continue;
}

// Evicts a lane whose loaded row is in flight, so that a send which hangs does not keep its whole load in
// memory and stop other lanes from being loaded.
void Relay::evict_loaded(Queue& queue) {
  if (!queue.head->reloaded->is_evicted) evict(queue);
}

// Parks all of a lane's events. Returns false if the lane must stay in memory for now.
bool Relay::evict(Queue& queue) {
  if (queue.in_flight == 0) {
    // A lane with a quick retry or a load under way is not evicted: both end soon, and rely on the queue as
    // it is.
    const bool is_selected = blocked_.selected().contains(queue.lane);
    if (is_selected ? std::ranges::count(loading_, queue.lane) > 0 : queue.suspended) return false;
    if (!is_selected) block(queue, commit_taken_at_);
    queue.suspended = false;
    if (!is_selected) park(*queue.head, queue.lane, explain_eviction(*queue.head));
    hold_all(queue);
    advance(queue);
    return true;
  }
  if (loaded_.evicted_bytes() > evicted_windows * policy_.window.bytes) return false;

  blocked_.set(queue.lane, Phase::loaded).whole = false;
  Entry* const first_unsent = queue.unsent;
  for (Entry* entry = queue.head; entry != first_unsent;) detach(*std::exchange(entry, entry->next));
  while (queue.unsent != nullptr) park(*queue.unsent, queue.lane, ParkedState::held);
  return true;
}

// Parks an entry that has been sent. A second entry takes its place in the queue, as if the row had been
// loaded again at once, and gets the sink's report.
void Relay::detach(Entry& entry) {
  Queue& queue = *entry.queue;
  Send* const send = std::exchange(entry.send, nullptr);
  auto batch = send != nullptr ? send->copy : copy_of(*entry.event);
  const Event* event = batch ? &batch->events.front() : entry.event;
  if (!batch) batch = entry.reloaded != nullptr ? entry.reloaded->batch : window_.batch_of(entry.ordinal);

  LoadedGroup& group = loaded_.add(std::move(batch), /*is_evicted=*/true);
  Entry& successor = group.entries.emplace_back(Entry{
      .event = event, .ordinal = entry.ordinal, .reloaded = &group, .send = send, .state = entry.state});
  if (entry.trouble) successor.troubled() = *entry.trouble;
  if (send != nullptr) send->entry = &successor;
  queue.insert(successor, &entry);

  park(entry, queue.lane, &successor == queue.head ? explain_eviction(entry) : ParkedState::held);
}

}  // namespace outferry

// The part of Relay that moves events into the parked table and out of it.

#include <algorithm>
#include <cassert>
#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/relay.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// The least pause before the retry of a lane that an operator's request is waiting for. Longer than the
// interval at which requests are read.
constexpr auto pause_for_intent = 1s;

// Moves the changes of rows from `first` on to the end of `later`.
template <typename Change, typename OrdinalOf>
void move_from(Ordinal first, std::vector<Change>& changes, std::vector<Change>& later,
               OrdinalOf ordinal_of) {
  const auto moved = std::partition(changes.begin(), changes.end(), [&](const Change& change) {
    return std::invoke(ordinal_of, change) < first;
  });
  std::move(moved, changes.end(), std::back_inserter(later));
  changes.erase(moved, changes.end());
}

}  // namespace

// Takes an entry out of its queue and parks it. A new row waits in the window for the commit that passes it.
// A reloaded row changes with the next commit.
void Relay::park(Entry& entry, Lane lane, ParkedState state, Duration next_try_in) {
  const Lane from = entry.queue != nullptr ? entry.queue->lane : lane;
  if (entry.queue != nullptr) entry.queue->remove(entry);
  entry.state = Entry::State::parked;
  Parked& row = entry.troubled().row;
  row = {entry.ordinal, lane, state, entry.trouble->tries.attempts, std::move(row.last_error), next_try_in};
  if (state == ParkedState::dead) observer_.on_dead(*entry.event, row);

  if (entry.reloaded == nullptr) {
    if (auto* blocked = blocked_.find(lane); blocked != nullptr && lane == from) {
      blocked->last_parked = entry.ordinal;
    }
    return;
  }
  if (state != ParkedState::held) {
    changes_.updated.push_back(std::move(row));
    note_change(from);
  }
  loaded_.release(*entry.reloaded);
}

// Parks the head of the queue as dead. In a key's lane under `block`, the rest is held behind it. In any
// other case the dead event moves to a negative lane, where it blocks nothing.
void Relay::park_as_dead(Queue& queue, OnDead on_dead) {
  const bool was_reloaded = queue.head->reloaded != nullptr;
  if (was_reloaded) blocked_.on_retry_settled();
  if (queue.lane > 0 && on_dead == OnDead::block) {
    blocked_.set(queue.lane, Phase::dead);
    park(*queue.head, queue.lane, ParkedState::dead);
    hold_all(queue);
    return;
  }
  park(*queue.head, aside(queue.lane), ParkedState::dead);
  if (was_reloaded) continue_after_loaded_rows(queue);
}

// Parks the head for a retry after its pause, and the rest behind it.
void Relay::postpone(Instant now, Queue& queue) {
  const Duration pause = queue.head->trouble->pause;
  const auto* blocked = blocked_.find(queue.lane);
  block(queue,
        now + std::max<Duration>(pause, blocked != nullptr && blocked->has_intent ? pause_for_intent : 0s));
  park(*queue.head, queue.lane, ParkedState::retrying, pause);
  hold_all(queue);
}

// Parks a lane without sending. `reason` becomes the first event's error, unless an earlier send left one.
void Relay::defer(Queue& queue, std::string_view reason) {
  auto& trouble = queue.head->troubled();
  trouble.pause = classifier_.inconclusive_pause(trouble.tries);
  if (trouble.row.last_error.empty()) trouble.row.last_error = reason;
  postpone(latest_, queue);
}

void Relay::block(Queue& queue, Instant due) {
  const Tries* tries = queue.head->tries();
  auto& blocked = blocked_.set(queue.lane, Phase::waiting, due);
  blocked.tries = tries != nullptr ? *tries : Tries{};
  blocked.category = category_of(*queue.head->event);
}

void Relay::hold_all(Queue& queue) {
  assert(queue.in_flight == 0);
  while (queue.head != nullptr) park(*queue.head, queue.lane, ParkedState::held);
}

// Once a lane's loaded rows are all settled, unblocks the lane, or schedules the load of its next rows.
void Relay::continue_after_loaded_rows(const Queue& queue) {
  if (queue.head != nullptr && queue.head->reloaded != nullptr) return;
  if (blocked_.find(queue.lane)->whole) {
    blocked_.erase(queue.lane);
  } else {
    blocked_.set(queue.lane, Phase::cleared, commit_taken_at_).tries = {};
  }
}

void Relay::note_change(Lane lane) { blocked_.find(lane)->last_commit = commits_taken_ + 1; }

bool Relay::is_recorded(const BlockedLanes::Blocked& blocked) const {
  return blocked.last_commit <= commits_recorded_ && blocked.last_parked < window_.begin();
}

bool Relay::has_changes_before(Ordinal end) const {
  const auto is_before = [&](Ordinal ordinal) { return ordinal < end; };
  return !changes_.revived.empty() || !changes_.discarded.empty() ||
         std::ranges::any_of(changes_.updated, is_before, &Parked::ordinal) ||
         std::ranges::any_of(changes_.delivered, is_before);
}

Instant Relay::commit_due_at() {
  if (flush_ || outruns_loads() || has_changes_before(window_.watermark())) return commit_taken_at_;
  const auto settled = static_cast<std::size_t>(window_.watermark() - window_.begin());
  // A position that passes no event can wait for the renewal, so an idle relay writes only its lease.
  if (settled == 0) return commit_taken_at_ + std::min(policy_.idle_record_interval, policy_.lease / 4);
  // A commit is due at once if waiting would stall the reader, the end of the run, or a selected lane.
  const bool fills_window = window_.bytes() * settled >= byte_limit(policy_.window, 1) / 4 * window_.size() ||
                            settled >= policy_.window.events / 4;
  const bool is_last = input_ended_ && settled == window_.size();
  if (fills_window || is_last || !blocked_.selected().empty()) return commit_taken_at_;
  return commit_taken_at_ + std::min(policy_.record_interval, policy_.lease / 4);
}

std::optional<Commit> Relay::take_commit(Instant now) {
  assert(commits_taken_ == commits_recorded_);
  if (now < commit_due_at()) return std::nullopt;
  Commit commit = std::exchange(changes_, {});
  const Ordinal end = window_.take_settled(commit, flush_ ? policy_.window : policy_.parked_per_commit);
  // An evicted event can be answered before the commit that inserts its row. Its change waits for that
  // commit.
  move_from(end, commit.updated, changes_.updated, &Parked::ordinal);
  move_from(end, commit.delivered, changes_.delivered, std::identity());
  parked_for_retry_ = std::ranges::count_if(commit.parked, [&](const Commit::NewRow& parked) {
    const auto* blocked = blocked_.find(parked.row.lane);
    return parked.row.state != ParkedState::dead && (blocked == nullptr || blocked->phase != Phase::dead);
  });
  ++commits_taken_;
  commit_taken_at_ = now;
  flush_ = false;
  held_behind_moving_lanes_ = 0;
  return commit;
}

std::int64_t Relay::recorded() {
  const Ordinal first = window_.begin();
  window_.drop_recorded();
  ++commits_recorded_;
  renewed_at_ = commit_taken_at_;
  return window_.begin() - first - parked_for_retry_;
}

bool Relay::has_room_to_load() const {
  if (paused_ || draining_) return false;
  const BatchLimits used = loaded_.loaded();
  return used.events <= policy_.window.events / 4 && used.bytes <= byte_limit(policy_.window, 1) / 4;
}

std::vector<Lane> Relay::take_load(Instant now) {
  assert(loading_.empty());
  if (!has_room_to_load()) return {};
  blocked_.select(now, is_busy());
  for (const Lane lane : blocked_.selected()) {
    if (is_recorded(*blocked_.find(lane))) loading_.push_back(lane);
  }
  // Lanes that an earlier load had no room for are loaded first, by themselves. Lanes that keep coming due
  // could otherwise fill every load, while the new events of a lane that is left out fill the window.
  const auto was_left_out = [&](Lane lane) { return blocked_.find(lane)->left_out; };
  if (std::ranges::any_of(loading_, was_left_out)) std::erase_if(loading_, std::not_fn(was_left_out));
  return loading_;
}

Instant Relay::next_ledger_work_at() {
  if (!has_room_to_load()) return commit_due_at();
  const bool can_load =
      std::ranges::any_of(blocked_.selected(), [&](Lane lane) { return is_recorded(*blocked_.find(lane)); });
  return can_load ? commit_taken_at_
                  : std::min(commit_due_at(), std::max(commit_taken_at_, blocked_.next_due(is_busy())));
}

void Relay::loaded(Load load) {
  LoadedGroup& group = loaded_.add(std::make_shared<Batch>(std::move(load.batch)), /*is_evicted=*/false);
  std::unordered_map<Lane, std::pair<std::size_t, std::size_t>> ranges;
  for (const Parked& row : load.rows) {
    const std::size_t index = group.entries.size();
    ++ranges.try_emplace(row.lane, index, 0).first->second.second;
    group.entries.push_back(
        {.event = &group.batch->events[index], .ordinal = row.ordinal, .reloaded = &group});
  }
  for (const Lane lane : std::exchange(loading_, {})) {
    const auto [first, count] = ranges[lane];
    const bool whole = std::ranges::count(load.unfinished, lane) == 0;
    if (count == 0 && !whole) {
      blocked_.find(lane)->left_out = true;
      continue;
    }
    resume_lane(lane, std::span(group.entries).subspan(first, count),
                std::span(load.rows).subspan(first, count), whole);
  }
  loaded_.release(group);
}

void Relay::resume_lane(Lane lane, std::span<Entry> entries, std::span<const Parked> rows, bool whole) {
  Queue& queue = queues_.find_or_add(lane);
  assert(queue.in_flight == 0);
  queue.suspended = false;
  const auto dead = std::ranges::find(rows, ParkedState::dead, &Parked::state);
  if (dead != rows.end() && policy_.on_dead == OnDead::block) {
    entries = entries.first(dead - rows.begin());
    whole = false;
  }
  if (!whole) hold_all(queue);

  if (!entries.empty()) {
    auto& blocked = blocked_.set(lane, Phase::loaded);
    blocked.whole = whole;
    Entry* const first_new = queue.head;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      Entry& entry = entries[i];
      if (i == 0 || rows[i].state != ParkedState::held || rows[i].attempts > 0) {
        entry.troubled() = {.verdict = rows[i].state == ParkedState::dead ? Verdict::dead : Verdict::none,
                            .tries = i == 0 ? blocked.tries : Tries{},
                            .row = rows[i]};
        entry.trouble->tries.attempts = rows[i].attempts;
      }
      ++entry.reloaded->unsettled;
      queue.insert(entry, first_new);
    }
  } else if (whole) {
    blocked_.erase(lane);
  } else {
    blocked_.set(lane, Phase::dead);
  }
  advance(queue);
}

bool Relay::apply(const OperatorCommands& commands) {
  paused_ = commands.paused;
  has_intents_ = !commands.intents.empty();
  // An intent waits for the next commands if its lane has changes that are not recorded, because the commands
  // describe the ledger as it is stored.
  std::vector<Intent> accepted;
  std::unordered_set<Ordinal> changed;
  for (const Parked& row : changes_.updated) changed.insert(row.ordinal);
  for (const Intent& intent : commands.intents) {
    // A changed row is skipped, because it may have left the lane that the intent names.
    if (changed.contains(intent.ordinal)) continue;
    auto* blocked = blocked_.find(intent.lane);
    // Operators' requests may exceed max_blocked_keys, so that a pipeline at that limit can be repaired.
    const bool has_room = blocked_.size() < policy_.max_blocked_keys + commands.intents.size();
    if (blocked != nullptr ? blocked->phase != Phase::loaded && blocked->last_commit <= commits_recorded_
                           : intent.lane < 0 && has_room) {
      accepted.push_back(intent);
    } else if (blocked != nullptr) {
      blocked->has_intent = true;
    }
  }
  for (const Intent& intent : accepted) {
    (intent.action == Intent::Action::retry ? changes_.revived : changes_.discarded)
        .push_back(intent.ordinal);
    auto& blocked = blocked_.selected().contains(intent.lane)
                        ? *blocked_.find(intent.lane)
                        : blocked_.set(intent.lane, Phase::cleared, commit_taken_at_);
    blocked.tries = {};
    blocked.has_intent = false;
    note_change(intent.lane);
  }
  return !accepted.empty();
}

}  // namespace outferry

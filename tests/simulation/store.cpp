#include "store.hpp"

#include <algorithm>
#include <set>

namespace outferry::simulation {
namespace {

void charge(Batch& batch, const std::shared_ptr<Memory>& memory) {
  const Memory size{batch.events.size(), batch.bytes};
  memory->events += size.events;
  memory->bytes += size.bytes;
  batch.storage = {nullptr, [memory, size](const void*) {
                     memory->events -= size.events;
                     memory->bytes -= size.bytes;
                   }};
}

}  // namespace

std::optional<Claim> Store::claim(int holder) {
  if (holder_ != holder && world_.now < expires_at_) return std::nullopt;
  holder_ = holder;
  ++epoch_;
  expires_at_ = world_.now + world_.policy.lease;
  Claim claim{std::to_string(position_), next_ordinal_};
  std::set<Lane> seen;
  for (const auto& [ordinal, row] : parked_) {
    if (!waits_its_turn(row.state) || !seen.insert(row.state.lane).second) continue;
    claim.heads.push_back(row.state);
    claim.heads.back().next_try_in =
        std::max(Duration(0), std::chrono::duration_cast<Duration>(row.next_try_at - world_.now));
  }
  return claim;
}

bool Store::record(std::int64_t epoch, const Commit& commit) {
  if (epoch != epoch_) return false;
  expires_at_ = world_.now + world_.policy.lease;
  const std::size_t position = commit.position ? std::stoul(*commit.position) : position_;
  require(position >= position_ && commit.next_ordinal >= next_ordinal_, "the position never moves back");

  std::set<std::size_t> newly_parked;
  for (const auto& [state, record] : commit.parked) {
    const auto event = static_cast<std::size_t>(record->seq);
    require(event >= position_ && event < position, "an event is parked by the commit that passes it");
    require(state.ordinal < commit.next_ordinal, "a stored ordinal is never used again");
    require(parked_.emplace(state.ordinal, Row{state, event, world_.now + state.next_try_in}).second,
            "an event is parked once");
    newly_parked.insert(event);
  }
  for (; position_ < position; ++position_) {
    const Written& event = world_.events[position_];
    require(event.delivered || event.nature == Nature::filtered || newly_parked.contains(position_),
            "the position passes only what is delivered or parked");
  }
  next_ordinal_ = commit.next_ordinal;

  for (const Parked& state : commit.updated) {
    require(parked_.contains(state.ordinal), "only a parked row is updated");
    parked_[state.ordinal].state = state;
    parked_[state.ordinal].next_try_at = world_.now + state.next_try_in;
  }
  for (const Ordinal ordinal : commit.revived) {
    if (const auto row = parked_.find(ordinal); row != parked_.end()) {
      row->second.state.state = ParkedState::retrying;
      row->second.state.attempts = 0;
    }
    if (intents_.at(ordinal) == Intent::Action::retry) intents_.erase(ordinal);
  }
  for (const Ordinal ordinal : commit.delivered) remove(ordinal, false);
  for (const Ordinal ordinal : commit.discarded) remove(ordinal, true);
  return true;
}

void Store::remove(Ordinal ordinal, bool discarded) {
  if (const auto row = parked_.find(ordinal); row != parked_.end()) {
    const Written& event = world_.events[row->second.event];
    require(discarded ? event.discard_requested : event.delivered,
            "a parked event leaves only when delivered or discarded");
    parked_.erase(row);
  }
  intents_.erase(ordinal);
}

void Store::release(std::int64_t epoch) {
  if (epoch == epoch_) expires_at_ = world_.now;
}

OperatorCommands Store::commands() const {
  OperatorCommands commands{paused};
  for (const auto& [ordinal, action] : intents_) {
    commands.intents.push_back({ordinal, parked_.at(ordinal).state.lane, action});
  }
  return commands;
}

void Store::add_event(Batch& batch, std::size_t index) const {
  const Written& written = world_.events[index];
  Event& event = batch.events.emplace_back();
  event.record = {.id = written.id,
                  .topic = written.topic,
                  .key = written.key,
                  .payload = written.payload,
                  .seq = std::int64_t(index)};
  event.message = {.id = written.id, .key = written.key, .payload = written.payload};
  event.skipped = written.nature == Nature::filtered;
  if (written.nature == Nature::malformed && !world_.repaired) event.defect = "malformed";
  event.is_unchecked = !event.skipped && world_.fault(100);
  if (event.is_unchecked) event.message = {};
  batch.bytes += written.payload.size();
}

Load Store::load(const std::vector<Lane>& lanes, const std::shared_ptr<Memory>& memory) const {
  const BatchLimits limits = world_.policy.batch;
  Load load;
  for (const Lane lane : lanes) {
    std::size_t room = std::max<std::size_t>(limits.events / lanes.size(), 1);
    for (const auto& [ordinal, row] : parked_) {
      if (row.state.lane != lane || !waits_its_turn(row.state)) continue;
      if (room-- == 0 || load.batch.bytes >= limits.bytes || load.rows.size() >= limits.events) {
        load.unfinished.push_back(lane);
        break;
      }
      load.rows.push_back(row.state);
      add_event(load.batch, row.event);
      if (world_.is_filter_narrowed && world_.events[row.event].topic == "b") {
        load.batch.events.back().skipped = world_.events[row.event].was_filtered_when_parked = true;
      }
    }
  }
  charge(load.batch, memory);
  return load;
}

Batch Store::read(std::size_t from, BatchLimits limits, const std::shared_ptr<Memory>& memory) const {
  Batch batch;
  for (auto index = from; index < world_.events.size(); ++index) {
    if (batch.events.size() >= limits.events || batch.bytes >= limits.bytes) break;
    add_event(batch, index);
  }
  batch.position_after = [from](const Batch&, std::size_t done) { return std::to_string(from + done); };
  charge(batch, memory);
  return batch;
}

void Store::request_some() {
  for (const auto& [ordinal, row] : parked_) {
    if (row.state.state == ParkedState::held || !world_.one_in(3)) continue;
    intents_.emplace(ordinal, Intent::Action::retry);
    if (world_.one_in(2)) continue;
    intents_[ordinal] = Intent::Action::discard;
    world_.events[row.event].discard_requested = true;
  }
}

void Store::retry_all_dead() {
  for (const auto& [ordinal, row] : parked_) {
    if (row.state.state == ParkedState::dead) intents_.emplace(ordinal, Intent::Action::retry);
  }
}

}  // namespace outferry::simulation

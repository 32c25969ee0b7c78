#include "world.hpp"

#include <algorithm>

namespace outferry::simulation {

using namespace std::chrono_literals;

// Small limits, so that a short run reaches all of them.
World::World(std::uint64_t seed)
    : random_(std::mt19937_64(seed)()),
      keys_(1 + below(one_in(2) ? 4 : 200)),
      bad_odds_(2 + below(one_in(4) ? 3 : 40)),
      sick_topic_nature_(one_in(3) ? any_trouble() : Nature::good) {
  policy.ordering = one_in(2) ? Ordering::strict : static_cast<Ordering>(below(3));
  policy.on_dead = one_in(3) ? OnDead::skip : OnDead::block;
  policy.lease = 1s;
  policy.retry_for = 1ms * (1 + below(1000));
  if (one_in(2)) {
    policy.retry_for.reset();
    policy.max_attempts = 1 + below(5);
  }
  policy.retry_backoff = 10ms;
  policy.max_retry_backoff = 300ms;
  policy.max_outage_backoff = 200ms;
  policy.batch = {1 + below(12), 20 + below(300)};
  policy.window = {policy.batch.events * (1 + below(6)), policy.batch.bytes * (1 + below(6))};
  policy.parked_per_commit = {1 + below(30), 1 + below(1000)};
  policy.max_in_flight = 1 + below(40);
  policy.max_overdue = one_in(3) ? 0 : below(200);
  policy.max_blocked_keys = one_in(4) ? 1 + below(8) : 100'000;
  if (policy.ordering == Ordering::strict && !one_in(3))
    policy.runs = {{2 + below(30), 50 + below(1000)}, one_in(4)};
  policy.max_rate = one_in(8) ? 200 : 0;
}

Nature World::any_trouble() { return static_cast<Nature>(1 + below(7)); }

// A burst on one topic can fill the window, and hide all that is behind it.
void World::write_events() {
  const bool is_burst = one_in(60);
  for (auto count = 1 + below(is_burst ? 100 : 8); count > 0; --count) {
    const auto id = std::to_string(events.size());
    const bool is_on_sick_topic = is_burst || one_in(4);
    Written& event = events.emplace_back(Written{id, is_on_sick_topic ? "b" : "a", std::nullopt,
                                                 id + std::string(below(50), '.'),
                                                 is_on_sick_topic ? sick_topic_nature_ : Nature::good});
    if (one_in(bad_odds_)) event.nature = any_trouble();
    if (one_in(10)) continue;
    event.key = "key-" + std::to_string(below(keys_));
    if (event.nature != Nature::filtered) undelivered_by_key_[*event.key].push_back(&event);
  }
}

bool World::hangs(const Written& event) {
  return broker == Broker::hanging || (event.nature == Nature::hanging && !repaired) || fault(200);
}

Outcome World::answer_to(const Written& event) {
  if (broker == Broker::down || fault(200)) return Outcome::down;
  if (broker == Broker::putting_off || broker == Broker::hanging || fault(40)) return Outcome::unavailable;
  if (broker == Broker::failing) return Outcome::failed;
  if (broker == Broker::refusing) return Outcome::refused;
  switch (repaired ? Nature::good : event.nature) {
    case Nature::failing:
      return Outcome::failed;
    case Nature::refused:
      return Outcome::refused;
    case Nature::rejected:
      return Outcome::rejected;
    case Nature::put_off:
    case Nature::hanging:
      return Outcome::unavailable;
    default:
      return Outcome::delivered;
  }
}

Outcome World::receive(const Message& message) {
  Written& event = event_named(message.id);
  require(message.payload == event.payload && message.key == event.key, "an event keeps its id");
  require(event.nature != Nature::filtered, "a filtered event is never sent");
  require(event.nature != Nature::malformed || repaired, "a malformed event is never sent");

  if (const Outcome outcome = answer_to(event); outcome != Outcome::delivered) {
    if (!faults && !event.turned_away_at) event.turned_away_at = now;
    disturb(event);
    return outcome;
  }
  if (!event.delivered && event.key) check_order(event);
  event.delivered = true;
  const bool acknowledgement_lost = fault(30);
  return acknowledgement_lost ? Outcome::unavailable : Outcome::delivered;
}

void World::check_order(const Written& event) {
  auto& earlier = undelivered_by_key_[*event.key];
  const auto place = std::ranges::find(earlier, &event);
  const bool is_excused = policy.ordering == Ordering::none ||
                          (policy.ordering == Ordering::pipelined && disturbed_keys_.contains(*event.key));
  const auto may_be_passed = [&](const Written* passed) {
    return passed->discard_requested || passed->was_filtered_when_parked ||
           (policy.on_dead == OnDead::skip && passed->has_died);
  };
  require(is_excused || std::all_of(earlier.begin(), place, may_be_passed),
          "a key's first deliveries are in order");
  earlier.erase(place);
}

}  // namespace outferry::simulation

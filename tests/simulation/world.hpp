#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <string>

#include "core/policy.hpp"
#include "core/sink.hpp"

namespace outferry::simulation {

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* guarantee) {
  if (!holds) throw Violation(guarantee);
}

// A committed event, and all that the checks need to know of its fate.
struct Written {
  enum class Nature : std::uint8_t {
    good,
    filtered,
    failing,
    refused,
    rejected,
    malformed,
    put_off,
    hanging
  };

  std::string id;  // its index
  std::string topic;
  std::optional<std::string> key;
  std::string payload;
  Nature nature;

  bool delivered = false;
  bool discard_requested = false;
  bool has_died = false;
  bool was_filtered_when_parked = false;
  bool may_die_of_refusal = false;
  int countable_failures = 0;
  std::optional<Instant> first_failed_at;
  std::optional<Instant> turned_away_at;  // for the first time since the faults ended

  bool is_bad() const { return nature != Nature::good && nature != Nature::filtered; }
};

using Nature = Written::Nature;

// What lies outside the relays: time, chance, the application and the broker.
class World {
 public:
  enum class Broker : std::uint8_t { well, down, failing, refusing, putting_off, hanging };  // all, that is

  explicit World(std::uint64_t seed);

  std::size_t below(std::size_t bound) { return (random_() >> 32) * bound >> 32; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  bool fault(std::size_t odds) { return faults && one_in(odds); }

  void write_events();
  bool hangs(const Written& event);
  // The broker's side of one send. Checks ids and order.
  Outcome receive(const Message& message);
  Written& event_named(std::string_view id) { return events.at(std::stoul(std::string(id))); }
  // A send of this key has been refused or lost, which excuses `pipelined` from its order.
  void disturb(const Written& event) { disturbed_keys_.insert(event.key.value_or("")); }

  Policy policy;
  Instant now = Instant(std::chrono::hours(1));
  std::deque<Written> events;
  Broker broker = Broker::well;
  bool faults = true;
  bool is_filter_narrowed = false;
  bool repaired = false;  // bad events pass now

 private:
  Written::Nature any_trouble();
  Outcome answer_to(const Written& event);
  void check_order(const Written& event);

  // Knuth's 64-bit generator, because a Mersenne twister takes a sixth of the simulation's time.
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005, 1442695040888963407, 0> random_;
  std::size_t keys_;
  std::size_t bad_odds_;
  Written::Nature sick_topic_nature_;
  std::map<std::string, std::deque<const Written*>> undelivered_by_key_;
  std::set<std::string> disturbed_keys_;
};

}  // namespace outferry::simulation

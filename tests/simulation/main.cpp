// Drives the core through seeded faults, checking the guarantees throughout. Then it heals the world and
// requires a full drain.
//
//   simulation [--seeds COUNT] [--first SEED]

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <list>
#include <string_view>

#include "node.hpp"

namespace outferry::simulation {
namespace {

using namespace std::chrono_literals;

class Run {
 public:
  explicit Run(std::uint64_t seed) : world_(seed), store_(world_) {
    for (auto count = 1 + world_.below(3); count > 0; --count)
      nodes_.emplace_back(int(count), world_, store_);
  }

  void play() {
    for (auto steps = 200 + world_.below(1500); steps > 0; --steps) {
      misbehave();
      step();
    }
    world_.faults = false;
    world_.broker = World::Broker::well;
    world_.is_filter_narrowed = false;
    store_.paused = false;
    if (world_.policy.max_blocked_keys > world_.events.size()) {
      settle([&] { return trouble_is_recorded() && unaffected_events_arrived(); },
             "a bad event stops its own key only");
    }
    world_.repaired = true;
    settle([&] { return store_.retry_all_dead(), store_.is_empty(); }, "the backlog drains once faults end");
    for (const Written& event : world_.events) {
      require(event.delivered || event.discard_requested || event.nature == Written::Nature::filtered,
              "nothing is lost");
    }
  }

 private:
  Node& any_node() { return *std::next(nodes_.begin(), std::ptrdiff_t(world_.below(nodes_.size()))); }

  void misbehave() {
    if (world_.one_in(20)) world_.write_events();
    if (world_.one_in(400)) any_node().crash();
    if (world_.one_in(400)) any_node().begin_stopping();
    if (world_.one_in(400)) any_node().frozen_until = world_.now + 1ms * world_.below(3000);
    if (world_.one_in(100)) store_.request_some();
    if (world_.one_in(store_.paused ? 50 : 1000)) store_.paused = !store_.paused;
    if (world_.one_in(world_.broker == World::Broker::well ? 300 : 100)) {
      world_.broker = static_cast<World::Broker>(world_.one_in(2) ? 0 : world_.below(6));
    }
    if (world_.one_in(world_.is_filter_narrowed ? 100 : 3000))
      world_.is_filter_narrowed = !world_.is_filter_narrowed;
  }

  void step() {
    world_.now += 1ms * world_.below(world_.fault(200) ? 1500 : 8);
    for (Node& node : nodes_) {
      if (world_.now < node.frozen_until) continue;
      const auto thread = world_.below(3);
      thread == 0 ? node.step_reader() : thread == 1 ? node.step_sink() : node.step_ledger();
    }
  }

  template <typename Done>
  void settle(Done done, const char* guarantee) {
    for (int round = 0; !done(); ++round) {
      require(round < 10'000, guarantee);
      for (int i = 0; i < 50; ++i) step();
    }
  }

  bool trouble_is_recorded() const {
    return std::all_of(world_.events.begin() + std::ptrdiff_t(store_.position()), world_.events.end(),
                       [&](const Written& event) {
                         if (!event.turned_away_at) return true;
                         require(world_.now < *event.turned_away_at + 10s,
                                 "an event that is turned away is parked within ten seconds");
                         return false;
                       });
  }

  // A good event can die of a broker that fails it, and only it, again and again. It then blocks its key too.
  bool unaffected_events_arrived() const {
    std::set<std::string> blocked_keys;
    return std::ranges::all_of(world_.events, [&](const Written& event) {
      const bool may_block = event.is_bad() || event.has_died;
      if (may_block && event.key && world_.policy.ordering != Ordering::none) blocked_keys.insert(*event.key);
      return may_block || event.delivered || event.discard_requested ||
             event.nature == Written::Nature::filtered || blocked_keys.contains(event.key.value_or(""));
    });
  }

  World world_;
  Store store_;
  std::list<Node> nodes_;
};

std::uint64_t current_seed = 0;

void print_seed() {
  std::fprintf(stderr, "Repeat it with: simulation --seeds 1 --first %ju\n", std::uintmax_t{current_seed});
}

}  // namespace
}  // namespace outferry::simulation

int main(int argc, char** argv) {
  using namespace outferry::simulation;
  std::uint64_t count = 1000;
  for (int i = 1; i + 1 < argc; i += 2)
    (std::string_view(argv[i]) == "--first" ? current_seed : count) = std::stoull(argv[i + 1]);
  // For the core's own assertions.
  std::signal(SIGABRT, [](int) { print_seed(); });  // NOLINT(bugprone-signal-handler)
  try {
    for (const auto end = current_seed + count; current_seed < end; ++current_seed) Run(current_seed).play();
  } catch (const std::exception& violation) {
    std::fprintf(stderr, "Broken: %s\n", violation.what());
    print_seed();
    return 1;
  }
  std::printf("simulation: %ju seeds hold\n", std::uintmax_t{count});
}

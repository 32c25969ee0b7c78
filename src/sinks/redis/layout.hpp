#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "sinks/redis/settings.hpp"

namespace outferry::redis {

// Which primary holds each stream.
class Layout {
 public:
  explicit Layout(const HostPort& only_primary) : primaries_{only_primary} {}

  const HostPort& primary_of(std::string_view stream) const;
  const std::vector<HostPort>& primaries() const { return primaries_; }
  bool is_primary(const HostPort& server) const;

  // Gives the slots from `first` to `last` to a primary. Throws Error for a slot that does not exist.
  void assign(std::int64_t first, std::int64_t last, const HostPort& primary);

  std::vector<HostPort> replicas;  // of a cluster, which can be asked for a later layout
  std::int64_t epoch = 0;          // rises with each failover
  std::size_t answers = 0;
  bool has_majority = false;  // most of those that were asked have answered
  Duration slowest_answer{};
  // Sentinels begin no failover of the primary before this time, unless they are told to.
  Instant stable_until = Instant::max();
  bool is_guess = false;  // the user may not ask a cluster for its slots, so only redirections tell

 private:
  std::vector<HostPort> primaries_;
  std::vector<std::uint16_t> owners_;  // by slot, an index into primaries_; empty if the first has them all
};

// The slot of a Redis Cluster that a stream's name, or the {tag} in it, falls into.
std::uint16_t slot_of(std::string_view stream);

// Asks every sentinel, or nodes of a cluster in the given order until three have answered, and returns the
// layout with the highest epoch: one that is cut off from its peers knows only an older one. Blocks for up to
// `patience` on each. Throws ConfigError if none answers and one has refused us, and otherwise Error.
Layout find_layout(const Settings& settings, const std::vector<HostPort>& informants, Duration patience);

}  // namespace outferry::redis

#pragma once

#include <cstdint>
#include <string>

#include "core/event.hpp"
#include "core/lane.hpp"

namespace outferry {

// A pipeline is split by key into one or more shards, numbered from 0. Each has its own leader and position.
struct ShardId {
  std::string pipeline;
  std::int64_t shard = 0;
};

// Selects the events of one shard. Stored positions depend on this split, so it must never change.
struct ShardFilter {
  std::int64_t shard = 0;
  std::int64_t shards = 1;

  static constexpr std::int64_t shard_of(const Record& record, std::int64_t shards) {
    return shards == 1 ? 0 : lane_of(record.key.value_or(record.id)) % shards;
  }
  constexpr bool includes(const Record& record) const { return shard_of(record, shards) == shard; }
};

}  // namespace outferry

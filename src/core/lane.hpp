#pragma once

#include <cstdint>
#include <string_view>

namespace outferry {

// The number of an event in its shard, in the order of reading. A stored ordinal is never reused.
using Ordinal = std::int64_t;

// Events in one lane are sent in order. A key's lane is positive, and a dead event blocks it. In a
// negative lane a dead event blocks nothing: an unordered event has the lane -ordinal to itself, and
// `on_dead = "skip"` moves a dead event from its lane to the negative of it.
using Lane = std::int64_t;

// The lane of a key. This function must never change, because lanes are stored. A collision is harmless: the
// events of the two keys only wait for each other.
constexpr Lane lane_of(std::string_view key) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char byte : key) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  hash ^= hash >> 32;
  return static_cast<Lane>(hash >> 2 | std::uint64_t{1} << 62);
}

constexpr Lane aside(Lane lane) { return lane > 0 ? -lane : lane; }

}  // namespace outferry

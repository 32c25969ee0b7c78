#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/source.hpp"

namespace outferry {

// The feature of a source that several readers can follow at once, each from a position of its own.
class Sharding {
 public:
  virtual ~Sharding() = default;

  // A position that has passed only what both of these have, if one can be named.
  virtual std::optional<std::string> earliest(const std::string& one, const std::string& other) const = 0;
};

// A position that has passed only what all of these have, if one can be named.
inline std::optional<std::string> earliest_of(Source& source, const std::vector<std::string>& positions) {
  if (positions.empty()) return std::nullopt;
  std::optional<std::string> earliest = positions.front();
  for (std::size_t i = 1; i < positions.size() && earliest; ++i) {
    if (*earliest == positions[i]) continue;
    const Sharding* sharding = source.features().sharding;
    earliest = sharding != nullptr ? sharding->earliest(*earliest, positions[i]) : std::nullopt;
  }
  return earliest;
}

}  // namespace outferry

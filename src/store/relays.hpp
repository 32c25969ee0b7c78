#pragma once

#include <string>
#include <vector>

#include "core/time.hpp"

namespace outferry {

// The relays that ask for a share of a pipeline's shards. This list only spreads the work: order and safety
// rest on the leases alone.
class Relays {
 public:
  virtual ~Relays() = default;

  // Lists the relay, or keeps it listed, for this long.
  virtual void announce(const std::string& pipeline, const std::string& relay, Duration lifetime) = 0;
  virtual void retract(const std::string& pipeline, const std::string& relay) = 0;

  virtual std::vector<std::string> others(const std::string& pipeline, const std::string& relay) = 0;
};

}  // namespace outferry

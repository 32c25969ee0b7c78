#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/time.hpp"

namespace outferry {

struct OldClaims {
  Duration older_than;
  std::optional<std::string> consumer;  // empty for all
};

// The ids of the events that consumers have handled. Each id that a consumer records there is a claim. Both
// methods throw ConfigError if the database has no inbox.
class Inbox {
 public:
  virtual ~Inbox() = default;

  virtual std::int64_t count(const OldClaims& claims) = 0;
  // Deletes the claims in short transactions, so that consumers barely wait. Returns how many it deleted.
  virtual std::int64_t prune(const OldClaims& claims) = 0;
};

}  // namespace outferry

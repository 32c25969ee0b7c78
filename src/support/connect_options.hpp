#pragma once

#include <cstdint>
#include <string>
#include "core/time.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// How a connection to a database behaves.
struct ConnectOptions {
  // Limits each statement, and also how long the server lets a transaction of ours sit idle.
  Duration timeout = std::chrono::minutes(5);
  const Wakeup* cancel = nullptr;  // once it is raised, calls fail instead of waiting
  bool create = false;             // whether to create a database file that does not exist
  // Whether to take turns at `shared_connections` with all others that have this timeout.
  bool is_shared = false;
};

inline constexpr std::int64_t shared_connections = 8;

// A cap on a server's connections.
struct ConnectionLimit {
  std::string scope;  // the same for all connections that count against this cap
  std::string name;   // as the server's manual has it
  std::int64_t connections = 0;
};

}  // namespace outferry

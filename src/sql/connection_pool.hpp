#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "sql/connection.hpp"

namespace outferry::sql {

// Opens another connection to the same database.
using Connect = std::function<std::unique_ptr<Connection>(const ConnectOptions&)>;

// Lets many users take turns at a few connections to one database, each for a statement or a transaction. So
// a user must keep no state in its session. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(Connect connect) : connect_(std::move(connect)) {}

  // Connects to nothing yet. The real connections close when the last of these is destroyed.
  std::unique_ptr<Connection> share(const ConnectOptions& options);

 private:
  struct Member;
  class Group;
  class Shared;

  Connect connect_;
  std::mutex mutex_;
  std::map<Duration, std::weak_ptr<Group>> groups_;  // by timeout, which a connection keeps for life
};

}  // namespace outferry::sql

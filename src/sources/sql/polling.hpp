#pragma once

#include <cstdint>
#include <string>

#include "sources/source.hpp"
#include "sql/connection.hpp"
#include "support/wakeup.hpp"

// What readers that poll have in common.
namespace outferry::sql {

// The pauses between polls, which grow while nothing is found.
class PollingPace {
 public:
  explicit PollingPace(const Wakeup& cancel) : cancel_(cancel) {}

  void hurry() { pause_ = shortest_pause; }
  // Pauses before the next poll. After a slow poll the pause is as long as that poll took, up to a second.
  void wait(Duration last_poll = {});

 private:
  static constexpr Duration shortest_pause = std::chrono::milliseconds(2);

  const Wakeup& cancel_;
  Duration pause_ = shortest_pause;
};

// Counts the rows of a SELECT that gives each pending event's time as `created`, up to Backlog::exact_up_to.
Backlog count_backlog(Connection& connection, const Statement& pending);

// Throws unless this is the server that granted the lease.
void require_server(Connection& connection, const std::string& server);

}  // namespace outferry::sql

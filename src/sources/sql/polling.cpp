#include "sources/sql/polling.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace outferry::sql {

using namespace std::chrono_literals;

void PollingPace::wait(Duration last_poll) {
  cancel_.wait_until(Clock::now() + std::clamp<Duration>(last_poll, pause_, 1s));
  pause_ = std::min<Duration>(pause_ * 5 / 4, 50ms);
}

Backlog count_backlog(Connection& connection, const Statement& pending) {
  const auto found =
      connection.run({"SELECT count(*) AS events, min(created) AS oldest FROM (? LIMIT ?) AS pending",
                      pending, Backlog::exact_up_to + 1});
  const std::int64_t events = found.rows[0]["events"].number;
  return {events, events > Backlog::exact_up_to, found.rows[0]["oldest"].maybe_time()};
}

void require_server(Connection& connection, const std::string& server) {
  if (connection.run("SELECT {server}").value().text != server) {
    throw Error("the database was restarted or replaced");
  }
}

}  // namespace outferry::sql

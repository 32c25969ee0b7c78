#include "databases/sql/polling.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::sql {

using namespace std::chrono_literals;

void PollingPace::wait(Duration last_poll) {
  cancel_.wait_until(Clock::now() + std::clamp<Duration>(last_poll, pause_, 1s));
  pause_ = std::min<Duration>(pause_ * 5 / 4, 50ms);
}

std::int64_t counter_position(const std::string& position) {
  const auto number = position.empty() ? 0 : parse_integer(position);
  if (!number || *number < 0) {
    throw ConfigError(
        "the stored position is damaged, or belongs to another kind of reader; use a new pipeline name");
  }
  return *number;
}

void require_server(Connection& connection, const std::string& server) {
  if (connection.run("SELECT {server}").value().text != server) {
    throw Error("the database was restarted or replaced");
  }
}

}  // namespace outferry::sql

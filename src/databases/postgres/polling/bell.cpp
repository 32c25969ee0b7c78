#include "databases/postgres/polling/bell.hpp"

#include <algorithm>

#include "support/log.hpp"

namespace outferry::postgres {
namespace {

using namespace std::chrono_literals;

constexpr Duration shortest_pause = 2ms;
constexpr Duration longest_pause = 100ms;
constexpr Duration fallback_poll = 1s;
constexpr std::size_t few_events = 8;
constexpr int overlaps_of_a_crowd = 3;

// The bell is used only while the server's notification queue is under 8 MB. A listener that does not read,
// such as a frozen relay, keeps the server from emptying the queue, and once that is full, every writer who
// notifies fails.
constexpr const char* queue_is_short = "pg_notification_queue_usage() < 0.001";

bool is_true(const PgResult& result, int column = 0) {
  return integer_from(field(result.get(), 0, column)) != 0;
}

}  // namespace

// The server ends the session of a frozen holder, whose lock would slow every writer. But a session that is
// stuck writing to its client is not idle, and only TCP can time that out. Elsewhere, as on a Unix socket,
// the lock gets a session of its own, to which the server writes next to nothing.
Bell::Bell(Connection& connection, std::optional<bool> is_wanted) : connection_(connection) {
  if (is_wanted == false || connection.is_pooled()) return;
  const auto server =
      connection.run(R"(SELECT current_setting('max_prepared_transactions') <> '0' AS can_prepare,
                                               set_config('tcp_user_timeout', '5s', true) <> '0' AS times_out)");
  const bool can_prepare = server.rows[0]["can_prepare"].is_true();
  const bool times_out_writes = server.rows[0]["times_out"].is_true();
  if (can_prepare && !is_wanted.has_value()) return;
  try {
    if (!times_out_writes) own_holder_ = connection.open_another();
    enabled_ = true;
  } catch (const Error& error) {
    log::debug("polling without the bell: {}", error.what());
  }
}

void Bell::wait(std::size_t events_just_read) {
  if (events_just_read > 0) {
    pause_ = shortest_pause;
    if (!holding_ || events_just_read > few_events || should_let_go()) silence();
  } else {
    pause_ = std::clamp(pause_ * 3 / 2, shortest_pause, longest_pause);
    // Once the lock is taken no writer is in flight. One more read finds those who finished without
    // notifying.
    if (enabled_ && !holding_ && try_hold()) return;
    // The lock's own session needs a query to keep it from timing out as idle, since the reads use the other.
    if (holding_ && own_holder_) own_holder_->run_script("SELECT");
  }
  connection_.wait_for_notification(Clock::now() + (holding_ ? fallback_poll : pause_));
}

// A relay that fails to get the lock still listens, since another relay may hold it.
bool Bell::try_hold() {
  if (!listening_) {
    connection_.run_script("LISTEN outferry; SET idle_session_timeout = '5s'; SET tcp_user_timeout = '5s'");
    if (own_holder_) own_holder_->run_script("SET idle_session_timeout = '5s'");
    listening_ = true;
  }
  holding_ = is_true(
      holder().run_prepared({"SELECT CASE WHEN ? THEN pg_try_advisory_lock(1869968486, 1) ELSE false END",
                             sql::Raw{queue_is_short}}));
  return holding_;
}

// Whether to release the lock: when writers keep overlapping, or the notification queue is long. Writers who
// notify commit one at a time, which costs nothing until they overlap. One overlap is not enough: it happens
// even in light traffic, and polling after each would delay the events that follow.
bool Bell::should_let_go() {
  const auto state =
      holder().run_prepared({"SELECT pg_try_advisory_xact_lock(1869968486, 2), ?", sql::Raw{queue_is_short}});
  overlaps_in_a_row_ = is_true(state) ? 0 : std::min(overlaps_in_a_row_ + 1, overlaps_of_a_crowd);
  return overlaps_in_a_row_ == overlaps_of_a_crowd || !is_true(state, 1);
}

void Bell::silence() {
  if (!listening_) return;
  if (own_holder_) own_holder_->run_script("SELECT pg_advisory_unlock_all(); SET idle_session_timeout = 0");
  connection_.run_script(
      R"(
      SELECT pg_advisory_unlock_all(); UNLISTEN outferry; SET idle_session_timeout = 0; RESET tcp_user_timeout)");
  listening_ = holding_ = false;
}

}  // namespace outferry::postgres

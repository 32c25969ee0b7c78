#include "sql/shared_rows.hpp"

#include <algorithm>
#include <thread>

namespace outferry::sql {

using namespace std::chrono_literals;

void shared_rows_transaction(Connection& connection, const std::function<void()>& work) {
  const Instant deadline = Clock::now() + 10s;
  for (Duration pause = 1ms;; pause = std::min<Duration>(pause * 2, 50ms)) {
    try {
      transaction(connection, work);
      return;
    } catch (const RowsLocked&) {
      if (Clock::now() >= deadline) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace outferry::sql

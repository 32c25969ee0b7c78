#include "databases/sqlite/write_pace.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <vector>

namespace outferry::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr Instant start(1h);
constexpr auto length = 3s;

// For each millisecond, whether the lock is taken, while some connections write as fast as their paces let
// them.
std::vector<bool> lock_timeline(std::size_t connections, Duration hold, Duration offset = 0ms) {
  std::vector<bool> is_taken((length + 1s) / 1ms);
  std::vector<WritePace> paces(connections);
  std::vector<Instant> began(connections, start + offset);
  std::size_t turn = 0;
  for (Instant now = start + offset; now < start + length;) {
    const auto may_write = [&] {
      const WritePace& pace = paces[turn];
      return (now > began[turn] ? pace.next_try_at(now, began[turn]) : pace.next_write_at(now)) <= now &&
             now >= began[turn];
    };
    for (std::size_t tries = 0; tries < connections && !may_write(); ++tries) turn = (turn + 1) % connections;
    if (!may_write()) {
      now += 1ms;
      continue;
    }
    std::fill_n(is_taken.begin() + (now - start) / 1ms, hold / 1ms, true);
    paces[turn].wrote(began[turn], now, now + hold);
    now += hold;
    began[turn] = paces[turn].next_write_at(now);
    turn = (turn + 1) % connections;
  }
  return is_taken;
}

// Of an application that looks again after the sleeps of sqlite3_busy_timeout().
std::size_t longest_wait_ms(const std::vector<bool>& is_taken) {
  constexpr std::array<std::size_t, 12> sleeps{1, 2, 5, 10, 15, 20, 25, 25, 25, 50, 50, 100};
  std::size_t longest = 0;
  for (std::size_t began = 0; began < is_taken.size(); ++began) {
    std::size_t now = began;
    for (std::size_t tries = 0; now < is_taken.size() && is_taken[now]; ++tries) {
      now += sleeps.at(std::min(tries, sleeps.size() - 1));
    }
    longest = std::max(longest, now - began);
  }
  return longest;
}

TEST(WritePace, TheApplicationGetsTheLockWithinHalfASecond) {
  for (const Duration hold : {1ms, 7ms, 20ms, 45ms, 80ms, 180ms, 300ms}) {
    for (Duration offset = 0ms; offset < 250ms; offset += 35ms) {
      EXPECT_LT(longest_wait_ms(lock_timeline(1, hold, offset)), 500)
          << hold / 1ms << " ms, from " << offset / 1ms;
    }
  }
}

TEST(WritePace, SeveralConnectionsPauseTogetherFromTheirFirstWrites) {
  for (const std::size_t connections : {2, 3, 8}) {
    for (const Duration hold : {1ms, 7ms, 20ms, 45ms, 80ms, 180ms}) {
      for (Duration offset = 0ms; offset < 250ms; offset += 35ms) {
        EXPECT_LT(longest_wait_ms(lock_timeline(connections, hold, offset)), 500)
            << connections << " x " << hold / 1ms << " ms, from " << offset / 1ms;
      }
    }
  }
}

TEST(WritePace, ABusyConnectionKeepsMostOfTheTime) {
  EXPECT_GT(std::ranges::count(lock_timeline(1, 10ms), true), length / 1ms * 6 / 10);
}

TEST(WritePace, AConnectionThatSeldomWritesNeverPauses) {
  WritePace pace;
  for (Instant now = start; now < start + length; now += 10ms) {
    ASSERT_EQ(pace.next_write_at(now), now);
    pace.wrote(now, now, now + 2ms);
  }
}

}  // namespace
}  // namespace outferry::sqlite

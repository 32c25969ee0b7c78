#include "sources/table/scan_floor.hpp"

#include <gtest/gtest.h>

namespace outferry::table {
namespace {

using namespace std::chrono_literals;
using Writers = ScanFloor::Writers;

class Floor : public testing::Test {
 protected:
  // Takes a second, and returns where it started.
  std::optional<std::int64_t> scan(const std::optional<Writers>& in_flight,
                                   const ScanFloor::Findings& findings) {
    if (floor.wants_writers(now)) floor.set_writers(now, in_flight);
    const auto start = floor.begin_scan(now);
    floor.end_scan(now += 1s, findings);
    return start;
  }

  std::optional<std::int64_t> poll(const std::optional<Writers>& in_flight) {
    return scan(in_flight, {.is_complete = true});
  }

  void SetUp() override { floor.saw(10); }

  ScanFloor floor;
  Instant now = Clock::now();
};

TEST_F(Floor, WaitsForTheWritersThatWereInFlightAndThenForOneMoreScan) {
  EXPECT_FALSE(poll(Writers{"a", "b"}));
  EXPECT_FALSE(poll(Writers{"b", "later"}));
  EXPECT_FALSE(poll(std::nullopt));
  EXPECT_FALSE(poll(Writers{"later"}));
  EXPECT_EQ(poll(Writers{"later"}), 10);
}

TEST_F(Floor, DoesNotPassWhatAScanDidNotReach) {
  scan(Writers{}, {.first_new = 1, .last = 9});
  EXPECT_FALSE(scan(Writers{}, {.first_new = 10, .last = 20}));
  EXPECT_EQ(poll(Writers{}), 10);
  EXPECT_EQ(poll(Writers{}), 20);
}

TEST_F(Floor, IsDroppedWhenAnOccasionalFullScanFindsARowBelowIt) {
  poll(Writers{});
  now += 1min;
  EXPECT_FALSE(scan(Writers{}, {.first_new = 3, .last = 4}));
  EXPECT_FALSE(poll(Writers{}));
  EXPECT_EQ(poll(Writers{}), 4);
}

}  // namespace
}  // namespace outferry::table

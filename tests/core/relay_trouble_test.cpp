// The core's failure rule at its real limits and defaults, in simulated time.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "core/relay.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

struct Answer {
  Outcome outcome = Outcome::delivered;
  Duration after = 1ms;
  bool is_unconfirmed = false;
};
constexpr Answer hang{Outcome::unavailable, 30s};

// A relay between an outbox of numbered events and a sink that answers by a rule. It has a webhook's limits.
class Rig final : Observer {
 public:
  Policy policy{.max_in_flight = 32, .max_overdue = 512};
  std::int64_t events = 0;
  std::function<std::int64_t(std::int64_t)> key_of = [](std::int64_t n) { return n; };
  std::function<const char*(std::int64_t)> topic_of = [](std::int64_t) { return "orders"; };
  std::function<std::size_t(std::int64_t)> bytes_of = [](std::int64_t) { return 100; };
  std::function<Answer(std::int64_t)> answer = [](std::int64_t) { return Answer{}; };

  Duration ledger_time{0};  // for a commit and a load

  Duration elapsed{0};
  std::size_t ever_parked = 0;
  std::int64_t sends = 0;
  std::int64_t delivered = 0;
  std::int64_t progress = 0;
  std::size_t most_open = 0;
  std::map<std::int64_t, Duration> deaths;
  std::map<std::pair<Lane, Ordinal>, Parked> parked;  // event n has the ordinal n + 1

  // Returns whether `done` came true in time.
  bool run(
      Duration limit, const std::function<bool()>& done = [] { return false; }) {
    if (!relay_) relay_.emplace(policy, Claim{}, now(), static_cast<Observer&>(*this), 1);
    for (const Duration end = elapsed + limit; elapsed < end && !done();) {
      const bool worked = step();
      elapsed += worked ? 1ms : 50ms;
    }
    return done();
  }

  std::int64_t count(ParkedState state) const {
    return std::ranges::count_if(parked, [&](const auto& row) { return row.second.state == state; });
  }

 private:
  Instant now() const { return Instant(1h) + elapsed; }
  void on_report(const Event&, const Report&, bool) override {}
  void on_dead(const Event&, const Parked& row) override { deaths[row.ordinal - 1] = elapsed; }

  void add(Batch& batch, std::int64_t n) {
    const auto id = batch.keep(std::to_string(n));
    const auto key = batch.keep(std::to_string(key_of(n)));
    const auto payload = std::string_view(filler_).substr(0, bytes_of(n));
    batch.events.push_back(
        {{.id = id, .topic = topic_of(n), .key = key, .payload = payload}, {.id = id, .payload = payload}});
    batch.bytes += payload.size();
  }

  bool step() {
    if (read_ < events && relay_->wants_read()) read();
    std::vector<Report> reports;
    while (!open_.empty() && open_.begin()->first <= elapsed)
      reports.push_back(open_.extract(open_.begin()).mapped());
    delivered += std::ranges::count(reports, Outcome::delivered, &Report::outcome);
    relay_->report(now(), reports);
    std::vector<Delivery> deliveries;
    relay_->take_sends(now(), deliveries);
    for (const Delivery& delivery : deliveries) {
      const auto [outcome, after, is_unconfirmed] = answer(std::stoll(std::string(delivery.message->id)));
      open_.emplace(elapsed + after, Report{delivery.ticket, outcome, "no", {}, is_unconfirmed});
    }
    sends += std::ssize(deliveries);
    most_open = std::max(most_open, open_.size());
    if (elapsed < ledger_free_at_) return true;
    if (const auto commit = relay_->take_commit(now())) {
      record(*commit);
      ledger_free_at_ = elapsed + ledger_time;
    }
    if (const auto lanes = relay_->take_load(now()); !lanes.empty()) load(lanes);
    return !reports.empty() || !deliveries.empty();
  }

  void read() {
    const BatchLimits limits = relay_->read_limits();
    Batch batch;
    while (read_ < events && batch.events.size() < limits.events && batch.bytes < limits.bytes)
      add(batch, read_++);
    batch.position_after = [](const Batch&, std::size_t) { return ""; };
    relay_->admit(std::move(batch));
  }

  void record(const Commit& commit) {
    ever_parked += commit.parked.size();
    for (const auto& [row, record] : commit.parked) parked[{row.lane, row.ordinal}] = row;
    for (const Parked& row : commit.updated) parked.at({row.lane, row.ordinal}) = row;
    for (const Ordinal ordinal : commit.delivered) {
      EXPECT_EQ(parked.erase({lane_of(std::to_string(key_of(ordinal - 1))), ordinal}), 1);
    }
    progress += relay_->recorded();
  }

  void load(const std::vector<Lane>& lanes) {
    Load load;
    for (const Lane lane : lanes) {
      std::size_t room = policy.batch.events / lanes.size();
      for (auto row = parked.lower_bound({lane, 0}); row != parked.end() && row->first.first == lane; ++row) {
        if (room-- == 0 || load.batch.bytes >= policy.batch.bytes) {
          load.unfinished.push_back(lane);
          break;
        }
        load.rows.push_back(row->second);
        add(load.batch, row->second.ordinal - 1);
      }
    }
    relay_->loaded(std::move(load));
  }

  const std::string filler_ = std::string(15'000'000, 'x');  // NOLINT(bugprone-string-constructor)
  std::optional<Relay> relay_;
  std::int64_t read_ = 0;
  Duration ledger_free_at_{0};
  std::multimap<Duration, Report> open_;
};

class SickEvents : public testing::TestWithParam<Answer> {};
INSTANTIATE_TEST_SUITE_P(Relay, SickEvents,
                         testing::Values(Answer{Outcome::unavailable}, Answer{Outcome::failed}, hang));

TEST_P(SickEvents, AKeyWithMoreFollowersThanTheWindowStopsNoOther) {
  Rig rig;
  rig.events = 40'100;
  rig.key_of = [](std::int64_t n) { return n < 40'000 ? 0 : n; };
  rig.answer = [](std::int64_t n) { return n == 0 ? GetParam() : Answer{}; };
  EXPECT_TRUE(rig.run(5s, [&] { return rig.delivered == 100 && rig.parked.size() == 40'000; }));
  EXPECT_EQ(rig.count(ParkedState::retrying), 1);
}

TEST_P(SickEvents, EventsAsLargeAsTheWindowStopNoOther) {
  Rig rig;
  rig.events = 103;
  rig.bytes_of = [](std::int64_t n) { return n < 3 ? 15'000'000 : 100; };
  rig.answer = [](std::int64_t n) { return n < 3 ? GetParam() : Answer{}; };
  EXPECT_TRUE(rig.run(10s, [&] { return rig.delivered == 100 && rig.count(ParkedState::retrying) == 3; }));
}

TEST_P(SickEvents, ATopicThatFillsTheWindowStopsNoOther) {
  Rig rig;
  rig.events = 18'100;
  rig.topic_of = [](std::int64_t n) { return n < 18'000 ? "sick" : "good"; };
  rig.answer = [](std::int64_t n) { return n < 18'000 ? GetParam() : Answer{}; };
  EXPECT_TRUE(rig.run(15s, [&] { return rig.delivered == 100; }));
}

TEST_P(SickEvents, ATopicWithNineTenthsOfTheTrafficStopsNoOther) {
  Rig rig;
  rig.events = 30'000;
  rig.topic_of = [](std::int64_t n) { return n % 10 > 0 ? "sick" : "good"; };
  rig.answer = [](std::int64_t n) { return n % 10 > 0 ? GetParam() : Answer{}; };
  EXPECT_TRUE(rig.run(10s, [&] { return rig.delivered == 3000; }));
  EXPECT_TRUE(rig.deaths.empty());
}

TEST(Relay, RetriesOfASickThirdTakeLittleOfABusySink) {
  Rig rig;
  rig.events = 60'000;
  rig.answer = [](std::int64_t n) { return Answer{n % 3 == 0 ? Outcome::unavailable : Outcome::delivered}; };
  ASSERT_TRUE(rig.run(10s, [&] { return rig.delivered == 40'000; }));
  EXPECT_LT(rig.sends, 65'000);
}

TEST(Relay, OverdueSendsGiveUpTheirPlacesOnlyUpToTheCap) {
  for (const std::size_t cap : {0, 512}) {
    Rig rig;
    rig.policy.max_overdue = cap;
    rig.events = 60'000;
    rig.answer = [](std::int64_t n) { return n % 100 == 0 ? hang : Answer{}; };
    rig.run(5s);
    EXPECT_EQ(rig.most_open, 32 + cap);
    EXPECT_GE(rig.delivered, 99 * (31 + cap));
  }
}

TEST(Relay, ASlowSinkIsNotTakenForOneThatHangs) {
  Rig rig;
  rig.events = 1'000'000;
  rig.answer = [](std::int64_t n) { return Answer{.after = 500ms + n * 7919 % 1000 * 1ms}; };
  rig.run(10s);
  rig.most_open = 0;
  EXPECT_FALSE(rig.run(60s, [&] { return !rig.parked.empty(); }));
  EXPECT_EQ(rig.most_open, 32);
}

// Some of a broker's three partitions give no answer for a while in the middle of a backlog, and then resume
// one after another, the last first.
std::size_t parked_after_stall(Duration stall, int partitions = 1) {
  Rig rig;
  rig.policy = {};
  rig.events = 400'000;
  rig.ledger_time = 20ms;
  rig.key_of = [](std::int64_t n) { return n % 10'000; };
  rig.answer = [&](std::int64_t n) {
    const std::int64_t partition = n % 10'000 % 3;
    const bool stalls = partition < partitions && rig.elapsed >= 50ms && rig.elapsed < 50ms + stall;
    return Answer{.after = stalls ? 50ms + stall + (2 - partition) * 10ms - rig.elapsed : 1ms};
  };
  EXPECT_TRUE(rig.run(1min, [&] { return rig.delivered == rig.events; }));
  return rig.ever_parked;
}

TEST(Relay, AShortStallOfManyKeysParksNothing) { EXPECT_EQ(parked_after_stall(1500ms), 0); }

TEST(Relay, AShortStallOfTheWholeBrokerParksNothing) { EXPECT_EQ(parked_after_stall(600ms, 3), 0); }

TEST(Relay, ParkingEndsSoonAfterALongerStall) { EXPECT_LT(parked_after_stall(2200ms), 40'000); }

class Outage : public testing::TestWithParam<std::tuple<Answer, std::int64_t>> {};
INSTANTIATE_TEST_SUITE_P(Relay, Outage,
                         testing::Combine(testing::Values(Answer{Outcome::unavailable},
                                                          Answer{Outcome::refused}, hang),
                                          testing::Values(1, 1'000'000)));

TEST_P(Outage, TenMinutesParkLittleProbeLittleAndKillNothing) {
  const auto [answer, keys] = GetParam();
  Rig rig;
  rig.policy.max_attempts = 1;
  rig.events = 1'000'000;
  rig.key_of = [keys = keys](std::int64_t n) { return n % keys; };
  rig.answer = [answer = answer](std::int64_t) { return answer; };
  rig.run(10min);
  EXPECT_GT(rig.parked.size(), 40'000);
  EXPECT_LT(rig.parked.size(), keys == 1 ? 90'000 : 60'000);
  EXPECT_LT(rig.sends, 5000);
  EXPECT_EQ(rig.progress, 0);

  rig.answer = [](std::int64_t) { return Answer{}; };
  EXPECT_TRUE(rig.run(45s, [&] { return rig.delivered > 3000; }));
  EXPECT_TRUE(rig.deaths.empty());
}

TEST(Relay, ASinkThatIsDownParksNothing) {
  Rig rig;
  rig.events = 1'000'000;
  rig.answer = [](std::int64_t) { return Answer{Outcome::down}; };
  rig.run(10min);
  EXPECT_TRUE(rig.parked.empty());
  EXPECT_LT(rig.sends, 2000);
}

TEST(Relay, ASetUpThatBreaksAgainAndAgainInADrainKillsNothing) {
  Rig rig;
  rig.events = 20'000;
  for (int round = 1; round <= 5; ++round) {
    rig.answer = [](std::int64_t n) { return Answer{.after = 1ms + n % 5 * 1ms}; };
    ASSERT_TRUE(rig.run(10s, [&] { return rig.delivered > 1000 * round; }));
    rig.answer = [](std::int64_t) { return Answer{Outcome::refused}; };
    rig.run(20s);
  }
  EXPECT_EQ(rig.deaths.size(), 0);
}

TEST(Relay, ASetUpThatBreaksInTheBacklogOfAFewKeysKillsNothing) {
  for (const int keys : {1, 2, 4, 15}) {
    Rig rig;
    rig.events = 10'000;
    rig.key_of = [=](std::int64_t n) { return n % keys; };
    rig.answer = [&](std::int64_t n) {
      return Answer{rig.delivered < 100 ? Outcome::delivered : Outcome::refused, 1ms + n % 7 * 1ms};
    };
    rig.run(30s);
    EXPECT_EQ(rig.deaths.size(), 0) << keys << " keys";
  }
}

TEST(Relay, ALateAnswerFromBeforeAnOutageKillsNothing) {
  Rig rig;
  rig.events = 31;
  rig.answer = [](std::int64_t n) { return n == 0 ? Answer{.after = 2s} : Answer{Outcome::refused}; };
  rig.run(30s);
  EXPECT_EQ(rig.deaths.size(), 0);
}

TEST(Relay, AFewGoodEventsOfAnotherTopicAreFoundAmongManyParkedOnes) {
  Rig rig;
  rig.events = 10'000;
  rig.topic_of = [](std::int64_t n) { return n % 200 == 100 ? "good" : "sick"; };
  rig.answer = [](std::int64_t n) {
    return Answer{n % 200 == 100 ? Outcome::delivered : Outcome::failed, 100ms};
  };
  EXPECT_TRUE(rig.run(20s, [&] { return rig.delivered == 50; }));
}

TEST(Relay, ARetryDoesNotWaitForAnotherKeyThatHangs) {
  Rig rig;
  rig.events = 1;
  rig.key_of = [](std::int64_t n) { return n % 2; };
  rig.answer = [&](std::int64_t n) {
    return n == 1 ? hang : Answer{rig.events == 1 ? Outcome::unavailable : Outcome::delivered};
  };
  rig.run(2s);
  rig.events = 3;
  EXPECT_TRUE(rig.run(10s, [&] { return rig.delivered == 2; }));
}

TEST(Relay, ARefusalKillsOnlyWhenRepeatedAfterADelivery) {
  Rig rig;
  rig.events = 1;
  rig.answer = [](std::int64_t n) { return Answer{n == 0 ? Outcome::refused : Outcome::delivered}; };
  EXPECT_FALSE(rig.run(1min, [&] { return !rig.deaths.empty(); }));
  rig.events = 2;
  EXPECT_TRUE(rig.run(6s, [&] { return rig.deaths.contains(0); }));
}

TEST(Relay, AFailingEventDiesAfterRetryForNotCountingAnOutage) {
  Rig rig;
  rig.policy.retry_for = 10min;
  rig.policy.max_retry_backoff = 10s;
  bool is_down = false;
  rig.answer = [&](std::int64_t n) {
    return Answer{is_down ? Outcome::down : n == 0 ? Outcome::failed : Outcome::delivered};
  };
  for (int second = 0; second < 1800 && rig.deaths.empty(); ++second) {
    is_down = second >= 300 && second < 900;
    ++rig.events;
    rig.run(1s);
  }
  ASSERT_TRUE(rig.deaths.contains(0));
  EXPECT_GT(rig.deaths[0], 20min - 20s);
  EXPECT_LT(rig.deaths[0], 20min + 20s);
}

TEST(Relay, ALateAnswerWithoutProofIsRetriedAtOnceFromMemory) {
  Rig rig;
  rig.events = 1;
  rig.answer = [&](std::int64_t) {
    return rig.sends == 0 ? Answer{Outcome::unavailable, 4s, true} : Answer{};
  };
  EXPECT_TRUE(rig.run(4500ms, [&] { return rig.delivered == 1 || !rig.parked.empty(); }));
  EXPECT_EQ(rig.delivered, 1);
}

TEST(Relay, SlowRetriesOfParkedEventsLeaveTheOnlyPlaceToNewEventsToo) {
  Rig rig;
  rig.policy.max_in_flight = 1;
  rig.policy.max_overdue = 0;
  rig.events = 300;
  rig.answer = [](std::int64_t n) { return n < 300 ? Answer{Outcome::unavailable, 1s} : Answer{}; };
  rig.run(2min);
  rig.events = 301;
  EXPECT_TRUE(rig.run(30s, [&] { return rig.delivered == 1; }));
}

TEST(Relay, AnOldParkedEventIsProbedThoughTheSinkTakesOneSendAtATime) {
  Rig rig;
  rig.policy.max_in_flight = 1;
  rig.policy.max_retry_backoff = 100ms;
  rig.events = 60;
  rig.answer = [](std::int64_t) { return Answer{Outcome::unavailable}; };
  rig.run(5min);
  ASSERT_EQ(rig.count(ParkedState::retrying), 60);
  rig.answer = [](std::int64_t n) { return Answer{n == 20 ? Outcome::delivered : Outcome::unavailable}; };
  EXPECT_TRUE(rig.run(20min, [&] { return rig.delivered == 1; }));
}

}  // namespace
}  // namespace outferry

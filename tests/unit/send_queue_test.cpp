#include "sinks/common/send_queue.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

namespace outferry {
namespace {

using namespace std::chrono_literals;

class SendQueueTest : public testing::Test {
 protected:
  Ticket add(std::string_view topic, std::optional<std::string_view> key = {},
             std::uint64_t reports_seen = 0) {
    messages.push_back({.topic = topic, .key = key});
    queue.add({messages.size() - 1, &messages.back(), now, reports_seen});
    return messages.size() - 1;
  }

  std::vector<Ticket> start_all() {
    std::vector<Ticket> started;
    while (queue.can_start(now)) started.push_back(queue.start(now).ticket);
    return started;
  }

  void deliver(Ticket ticket) {
    queue.note_answer(ticket, now);
    queue.finish({ticket, Outcome::delivered});
  }

  bool keeps_connection_after(Duration time) { return queue.review(now += time, "silence"); }

  Instant now = Instant() + 1h;
  std::deque<Message> messages;
  std::map<Ticket, Outcome> outcomes;
  SendQueue queue{30s, [this](const Report& report) {
                    EXPECT_TRUE(outcomes.emplace(report.ticket, report.outcome).second) << "reported twice";
                  }};
};

TEST_F(SendQueueTest, ATimeoutFailsOnlyItsOwnSend) {
  const auto hanging = add("a");
  start_all();
  now += 29s;
  const auto passing = add("b");
  const auto slow = add("b");
  start_all();
  deliver(passing);
  EXPECT_TRUE(keeps_connection_after(1s));
  deliver(slow);
  deliver(hanging);
  EXPECT_EQ(outcomes,
            (std::map<Ticket, Outcome>{
                {hanging, Outcome::unavailable}, {passing, Outcome::delivered}, {slow, Outcome::delivered}}));
}

TEST_F(SendQueueTest, ANodeThatStoresNothingIsLeftOnlyIfThereAreOthers) {
  for (const std::size_t nodes : {1, 3}) {
    queue.note_node("a", nodes);
    add("topic");
    start_all();
    EXPECT_TRUE(keeps_connection_after(2s));
    EXPECT_EQ(keeps_connection_after(2s), nodes == 1);
  }
  EXPECT_TRUE(outcomes.empty());
}

TEST_F(SendQueueTest, AClusterWhoseNodesAreAllSlowGetsMoreTime) {
  const auto slow = add("topic");
  for (int node = 0; node < 4; ++node) {
    queue.note_node("a", 3);
    start_all();
    EXPECT_EQ(keeps_connection_after(4s), node == 3);
  }
  deliver(slow);
  EXPECT_EQ(outcomes.at(slow), Outcome::delivered);
}

TEST_F(SendQueueTest, ANodeIsLeftForFailuresThatGoOnButNotForOneBeforeAQuietTime) {
  queue.note_node("a", 3);
  const auto fail_one = [&] {
    const auto ticket = add("topic");
    start_all();
    queue.finish({ticket, Outcome::unavailable});
  };
  fail_one();
  EXPECT_TRUE(keeps_connection_after(1h));
  fail_one();
  EXPECT_TRUE(keeps_connection_after(4s));
  fail_one();
  EXPECT_FALSE(keeps_connection_after(1s));
}

TEST_F(SendQueueTest, ASilentConnectionIsReplacedAndItsYoungerSendsStartAgain) {
  const auto oldest = add("a");
  start_all();
  EXPECT_TRUE(keeps_connection_after(29s));
  const auto younger = add("a");
  start_all();
  EXPECT_FALSE(keeps_connection_after(1s));
  EXPECT_EQ(outcomes, (std::map<Ticket, Outcome>{{oldest, Outcome::unavailable}}));
  EXPECT_EQ(start_all(), std::vector{younger});
}

TEST_F(SendQueueTest, TheCulpritIsFoundWhereverItIsAndNoOtherIsBlamed) {
  for (Ticket place = 0; place < 100; ++place) {
    outcomes.clear();
    const Ticket culprit = messages.size() + place;
    for (int count = 0; count < 100; ++count) add("a");
    int interruptions = 0;
    while (!queue.empty() && interruptions < 20) {
      const auto started = start_all();
      if (std::ranges::count(started, culprit) == 0) {
        for (const auto ticket : started) deliver(ticket);
      } else {
        queue.interrupt(Outcome::failed, "closed");
        ++interruptions;
      }
    }
    ASSERT_EQ(outcomes.size(), 100U);
    for (const auto& [ticket, outcome] : outcomes) {
      EXPECT_EQ(outcome, ticket == culprit ? Outcome::failed : Outcome::delivered);
    }
  }
}

TEST_F(SendQueueTest, OneLostConnectionBlamesNobody) {
  const auto alone = add("a");
  start_all();
  queue.interrupt(Outcome::failed, "closed");
  EXPECT_TRUE(outcomes.empty());
  EXPECT_EQ(start_all(), std::vector{alone});
}

TEST_F(SendQueueTest, ASendThatHangsDoesNotStopTheSearch) {
  const auto hanging = add("a");
  const auto culprit = add("b");
  const auto good = add("c");
  start_all();
  queue.interrupt(Outcome::failed, "closed");
  EXPECT_EQ(start_all(), std::vector{hanging});
  now += 1s;
  EXPECT_EQ(start_all(), std::vector{culprit});
  queue.interrupt(Outcome::failed, "closed");
  EXPECT_EQ(outcomes.at(culprit), Outcome::unavailable);
  EXPECT_EQ(start_all(), std::vector{good});
}

TEST_F(SendQueueTest, ATopicThatSilencesTheConnectionGetsOneSendUntilItAnswers) {
  const auto probe = add("stalled");
  const auto second = add("stalled");
  const auto other = add("other");
  start_all();
  EXPECT_FALSE(keeps_connection_after(5s));
  EXPECT_EQ(start_all(), std::vector{probe});
  now += 1s;
  EXPECT_EQ(start_all(), std::vector{other});
  EXPECT_EQ(outcomes, (std::map<Ticket, Outcome>{{second, Outcome::unavailable}}));
  deliver(probe);
  const std::vector healed{add("stalled"), add("stalled")};
  EXPECT_EQ(start_all(), healed);
}

TEST_F(SendQueueTest, NoEventOvertakesOneOfItsKeyThatWasPutOff) {
  const auto first = add("a", "key");
  start_all();
  const auto follower = add("a", "key");
  const auto stranger = add("a", "other key");
  queue.finish({first, Outcome::unavailable});
  EXPECT_EQ(start_all(), std::vector{stranger});
  EXPECT_EQ(outcomes.at(follower), Outcome::unavailable);
  const auto again = add("a", "key", outcomes.size());
  EXPECT_EQ(start_all(), std::vector{again});
}

}  // namespace
}  // namespace outferry

#include "sinks/common/batching_sink.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <thread>

namespace outferry {
namespace {

using namespace std::chrono_literals;

// Takes every batch and never answers.
class SilentClient final : public BatchClient {
 public:
  explicit SilentClient(std::vector<RequestBatch>& started) : started_(started) {}

  BatchEntry encode(const Message& message, std::size_t /*place*/) override {
    return {std::string(message.id), message.id.size()};
  }
  void start(RequestBatch batch) override { started_.push_back(std::move(batch)); }
  void poll(const Wakeup& /*wakeup*/, Instant /*deadline*/, std::vector<BatchResult>& /*results*/) override {}

 private:
  std::vector<RequestBatch>& started_;
};

class BatchingSinkTest : public testing::Test {
 protected:
  void open(Duration timeout) {
    sink =
        make_batching_sink(std::make_unique<SilentClient>(started),
                           {.entries = 3, .counted_bytes = 4, .requests_per_topic = 3, .timeout = timeout});
  }

  void send(std::string_view topic, std::initializer_list<std::string_view> ids) {
    for (const auto id : ids) {
      const Delivery delivery{messages.size(), &messages.emplace_back(Message{.id = id, .topic = topic})};
      sink->send({&delivery, 1});
    }
    sink->poll({}, reports);
  }

  std::deque<Message> messages;
  std::vector<RequestBatch> started;
  std::vector<Report> reports;
  std::unique_ptr<Sink> sink;
};

TEST_F(BatchingSinkTest, BatchesKeepToTheLimitsAndATopicThatHangsLeavesRoomForOthers) {
  open(1h);
  send("hangs", {"a", "b", "c", "dd", "ee", "large", "waits"});
  send("other", {"f"});
  std::vector<std::string> texts(started.size());
  std::ranges::transform(started, texts.begin(), &RequestBatch::text);
  EXPECT_EQ(texts, (std::vector<std::string>{"abc", "ddee", "large", "f"}));
  EXPECT_TRUE(reports.empty());
}

TEST_F(BatchingSinkTest, ASendThatHasWaitedHalfOfItsTimeIsPutOffAndNotStarted) {
  open(1s);
  const auto began = Clock::now();
  send("hangs", {"first", "second", "third", "waits"});
  for (; reports.empty(); std::this_thread::yield()) sink->poll({}, reports);
  EXPECT_GE(Clock::now() - began, 500ms);
  EXPECT_EQ(reports.back().ticket, 3);
  EXPECT_EQ(reports.back().outcome, Outcome::unavailable);
}

}  // namespace
}  // namespace outferry

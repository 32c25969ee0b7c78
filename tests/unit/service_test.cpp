// Whole pipelines, from a database in memory to a sink in memory, under a clock that only the test moves.

#include "runtime/service.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <set>

#include "memory_database.hpp"
#include "operations/parked.hpp"
#include "operations/pipelines.hpp"
#include "operations/status.hpp"

namespace outferry::service_test {
namespace {

using namespace std::chrono_literals;

class ManualTime final : public TimeSource {
 public:
  Instant now() const override { return now_; }
  void advance(Duration duration) { now_ = now_.load() + duration; }

  bool wait_until(Instant deadline, const Wakeup& wakeup, const Wakeup* other) const override {
    while (!wakeup.wait_until(Clock::now() + 1ms)) {
      if (now() >= deadline || (other != nullptr && other->is_raised())) return false;
    }
    return true;
  }

 private:
  std::atomic<Instant> now_ = Instant(1h);
};

class Broker {
 public:
  void reject(std::set<std::string> ids) {
    const std::lock_guard lock(mutex_);
    rejected_ = std::move(ids);
  }

  Outcome receive(const std::string& id) {
    const std::lock_guard lock(mutex_);
    if (rejected_.contains(id)) return Outcome::rejected;
    ids_.push_back(id);
    return Outcome::delivered;
  }

  std::vector<std::string> ids() {
    const std::lock_guard lock(mutex_);
    return ids_;
  }

 private:
  std::mutex mutex_;
  std::set<std::string> rejected_;
  std::vector<std::string> ids_;
};

class MemorySink final : public Sink {
 public:
  explicit MemorySink(Broker& broker) : broker_(broker) {}

  void send(std::span<const Delivery> deliveries) override {
    for (const auto& [ticket, message, continues_run] : deliveries)
      reports_.push_back({ticket, broker_.receive(std::string(message->id))});
  }
  void poll(Instant deadline, std::vector<Report>& reports) override {
    if (reports_.empty() && wakeup_.wait_until(deadline)) wakeup_.clear();
    reports = std::exchange(reports_, {});
  }
  void wake() override { wakeup_.raise(); }

 private:
  Broker& broker_;
  std::vector<Report> reports_;
  Wakeup wakeup_;
};

class MemoryDestination final : public Destination {
 public:
  explicit MemoryDestination(Broker& broker) : broker_(broker) {}

  std::string describe() const override { return "memory:"; }
  SinkTraits traits() const override { return {}; }
  std::vector<std::string> check() const override { return {}; }
  std::unique_ptr<Sink> open(std::string_view) const override {
    return std::make_unique<MemorySink>(broker_);
  }

 private:
  Broker& broker_;
};

bool eventually(const std::function<bool()>& condition) {
  const Instant deadline = Clock::now() + 30s;
  while (!condition() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
  return condition();
}

using Ids = std::vector<std::string>;

SharedPipelines borrow(const std::vector<Pipeline>& pipelines) {
  SharedPipelines borrowed;
  for (const Pipeline& pipeline : pipelines) borrowed.emplace_back(&pipeline, [](const Pipeline*) {});
  return borrowed;
}

// A service on a thread of its own.
struct Running {
  Running(const std::vector<Pipeline>& pipelines, const TimeSource& time, std::string name, bool once = false)
      : service(borrow(pipelines), {std::move(name), once, 60s}, stop, time),
        run(std::async(std::launch::async, [this, once] {
          once ? service.run_until_done() : static_cast<void>(service.run_until_stopped());
        })) {}
  ~Running() { stop.raise(); }

  bool has_returned() const { return run.wait_for(0s) == std::future_status::ready; }

  Service::Shutdown shut_down() {
    stop.raise();
    run.wait();
    return service.shut_down();
  }

  Wakeup stop;
  Service service;
  std::future<void> run;
};

class ServiceTest : public testing::Test {
 protected:
  ServiceTest() {
    log::set_level(log::Level::error);
    add_pipeline("orders", data);
  }

  void add_pipeline(std::string name, memory::Data& outbox) {
    Pipeline pipeline{std::move(name), memory::make_database(outbox),
                      std::make_unique<MemoryDestination>(broker)};
    Options defaults;
    pipeline.take_settings(defaults, false);
    pipelines.push_back(std::move(pipeline));
  }

  // An event's key is the first letter of its id.
  void publish(const Ids& ids) {
    const std::lock_guard lock(data.mutex);
    for (const auto& id : ids) data.events.push_back({id, id.substr(0, 1)});
  }

  operations::PipelineStatus status() {
    const auto overview = operations::report_pipelines(*pipelines[0].database, {});
    return overview.pipelines.empty() ? operations::PipelineStatus() : overview.pipelines[0].status;
  }

  bool receives(const Ids& ids) {
    return eventually([&] { return broker.ids() == ids; });
  }

  memory::Data data;
  memory::Data other_data;
  Broker broker;
  ManualTime time;
  std::vector<Pipeline> pipelines;
};

TEST_F(ServiceTest, ARunWithOnceDeliversInOrderAndTheNextRunRepeatsNothing) {
  for (const Ids& ids : {Ids{"a1", "a2", "a3"}, Ids{"a4"}}) {
    publish(ids);
    Running relay(pipelines, time, "relay", true);
    relay.run.wait();
    const RunSummary summary = relay.service.summarize();
    EXPECT_TRUE(summary.stalls.empty() && !summary.has_dead_events && !summary.has_unknown_result);
    EXPECT_EQ(relay.shut_down(), Service::Shutdown::clean);
  }
  EXPECT_EQ(broker.ids(), (Ids{"a1", "a2", "a3", "a4"}));
  EXPECT_EQ(status().published, 4);
  EXPECT_EQ(status().pending.events, 0);
  EXPECT_EQ(status().leader, std::nullopt);
}

TEST_F(ServiceTest, ADeadEventHoldsItsKeyUntilAnOperatorRetriesIt) {
  broker.reject({"a1"});
  publish({"a1", "b1", "a2"});
  Running relay(pipelines, time, "relay");
  ASSERT_TRUE(eventually([&] { return status().dead == 1 && status().held == 1; }));
  EXPECT_EQ(broker.ids(), Ids{"b1"});

  broker.reject({});
  const auto session = pipelines[0].database->connect({});
  const auto dead = operations::actionable({.events = {.keys = {"a"}}}, false);
  EXPECT_EQ(operations::carry_out(*session, {},
                                  operations::plan_intents(session->store(), dead, Intent::Action::retry))
                .events,
            1);
  EXPECT_TRUE(receives({"b1", "a1", "a2"}));
}

TEST_F(ServiceTest, ARunWithOnceReportsItsDeadEvents) {
  broker.reject({"a1"});
  publish({"a1"});
  Running relay(pipelines, time, "relay", true);
  relay.run.wait();
  EXPECT_TRUE(relay.service.summarize().has_dead_events);
}

TEST_F(ServiceTest, AStandbyInTheSameProcessTakesOverWhenTheLeaderStops) {
  Running first(pipelines, time, "first");
  ASSERT_TRUE(eventually([&] { return status().leader == "first"; }));
  Running second(pipelines, time, "second");
  publish({"a1"});
  ASSERT_TRUE(receives({"a1"}));
  EXPECT_EQ(first.shut_down(), Service::Shutdown::clean);
  publish({"a2"});
  EXPECT_TRUE(receives({"a1", "a2"}));
  EXPECT_EQ(status().leader, "second");
}

TEST_F(ServiceTest, ALonePipelineThatCannotStartIsAnErrorButOneOfSeveralIsNot) {
  data.is_down = true;
  const Wakeup stop;
  EXPECT_THROW(Service(borrow(pipelines), {"relay"}, stop, time).check_lone_pipeline(), Error);
  add_pipeline("other", other_data);
  EXPECT_NO_THROW(Service(borrow(pipelines), {"relay"}, stop, time).check_lone_pipeline());
}

TEST_F(ServiceTest, AFailedPipelineStartsAgainAfterAPauseAndStopsNoOther) {
  add_pipeline("other", other_data);
  other_data.events = {{"z1", "z"}};
  other_data.is_down = true;
  publish({"a1"});
  Running relay(pipelines, time, "relay");
  ASSERT_TRUE(receives({"a1"}));
  const Monitor& failing = relay.service.pipelines()[1].monitor;
  ASSERT_TRUE(eventually([&] { return failing.last_problem() == "cannot reach memory:; trying again"; }));
  EXPECT_EQ(other_data.connects, 1);

  other_data.is_down = false;
  EXPECT_TRUE(eventually([&] {
    time.advance(10ms);
    return broker.ids() == Ids{"a1", "z1"};
  }));
}

TEST_F(ServiceTest, ARunWithOnceEndsWhenAPipelineHasMadeNoProgressForTheStallTimeout) {
  data.is_down = true;
  Running relay(pipelines, time, "relay", true);
  ASSERT_TRUE(eventually([&] { return !relay.service.pipelines()[0].monitor.last_problem().empty(); }));
  const Instant started = time.now();
  ASSERT_TRUE(eventually([&] {
    time.advance(1s);
    return relay.has_returned();
  }));
  EXPECT_GE(time.now() - started, 60s);
  EXPECT_EQ(relay.service.summarize().stalls,
            Ids{"pipeline orders made no progress for 1m00s: cannot reach memory:; trying again"});
}

TEST_F(ServiceTest, AShutdownGivesUpOnAPipelineThatCannotRecordItsProgress) {
  Running relay(pipelines, time, "relay");
  ASSERT_TRUE(eventually([&] { return status().leader.has_value(); }));
  data.is_frozen = true;
  auto shutdown = std::async(std::launch::async, [&] { return relay.shut_down(); });
  EXPECT_TRUE(eventually([&] {
    time.advance(1s);
    return shutdown.wait_for(0s) == std::future_status::ready;
  }));
  data.is_frozen = false;
  EXPECT_EQ(shutdown.get(), Service::Shutdown::unrecorded);
}

}  // namespace
}  // namespace outferry::service_test

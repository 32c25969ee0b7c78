#include "support/task_pool.hpp"

#include <gtest/gtest.h>
#include <latch>

namespace outferry {
namespace {

using namespace std::chrono_literals;

TaskPool::Work once(const std::function<void()>& step) {
  return {[step]() -> std::optional<TaskPool::Next> {
            step();
            return std::nullopt;
          },
          [](const std::exception&) {}};
}

TEST(TaskPool, RunsNoMoreStepsAtOnceThanItsLimit) {
  std::atomic<int> running = 0;
  std::atomic<bool> has_exceeded = false;
  std::latch finished(500);
  TaskPool pool({{3, 1h}});
  for (int task = 0; task < 500; ++task) {
    pool.add(once([&] {
               if (++running > 3) has_exceeded = true;
               std::this_thread::yield();
               --running;
               finished.count_down();
             }),
             {Clock::now()});
  }
  finished.wait();
  EXPECT_FALSE(has_exceeded);
}

TEST(TaskPool, StepsThatHangMakeRoomForOthers) {
  std::latch all_running(10);
  std::latch finished(10);
  TaskPool pool({{2, 1ms}});
  for (int task = 0; task < 10; ++task) {
    pool.add(once([&] {
               all_running.arrive_and_wait();
               finished.count_down();
             }),
             {Clock::now()});
  }
  finished.wait();
  EXPECT_TRUE(all_running.try_wait());
}

TEST(TaskPool, HurryingReachesATaskThatWaitsAndOneThatRuns) {
  std::latch in_first_step(1);
  std::latch hurried(1);
  std::latch finished(1);
  int steps = 0;
  TaskPool pool({{1, 1h}});
  const auto step = [&]() -> std::optional<TaskPool::Next> {
    if (++steps == 2) {
      finished.count_down();
      return std::nullopt;
    }
    in_first_step.count_down();
    hurried.wait();
    return TaskPool::Next{Instant::max()};
  };
  const auto task = pool.add({step, [](const std::exception&) {}}, {Instant::max()});
  pool.hurry(*task);
  in_first_step.wait();
  pool.hurry(*task);
  hurried.count_down();
  finished.wait();
  EXPECT_EQ(steps, 2);
}

}  // namespace
}  // namespace outferry

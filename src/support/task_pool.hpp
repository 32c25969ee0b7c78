#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>
#include "support/time_source.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// Runs many tasks on few threads. A task is a series of steps, each of which says when the next is due. A
// step may block for as long as it likes: threads come and go with the steps that are running. Thread-safe.
class TaskPool {
 public:
  // A queue runs `limit` steps at a time, in the order in which they fell due. A step stops counting after
  // `patience`, so that steps which hang cannot keep the others waiting.
  struct Queue {
    std::size_t limit;
    Duration patience;
  };
  struct Next {
    Instant at;
    std::size_t queue = 0;
  };
  struct Work {
    std::function<std::optional<Next>()> step;  // returns nullopt to end the task
    // Is told that the system has refused a thread, after which the step waits a second. Must not call the
    // pool.
    std::function<void(const std::exception&)> on_refusal;
  };
  struct Task;

  explicit TaskPool(const std::vector<Queue>& queues, const TimeSource& time = real_time());
  // Waits for the steps that are running, and runs no others.
  ~TaskPool();
  TaskPool(const TaskPool&) = delete;
  TaskPool& operator=(const TaskPool&) = delete;

  // Neither function of the work may throw.
  std::shared_ptr<Task> add(Work work, Next first);
  // Makes the task's next step due now.
  void hurry(Task& task);
  // Whether a step of this queue is due, and waits for others to end.
  bool is_backed_up(std::size_t queue) const { return queues_[queue].is_backed_up; }

 private:
  using Waiting = std::multimap<Instant, std::shared_ptr<Task>>;
  struct QueueState {
    Queue rules{};
    Waiting waiting;
    std::atomic<bool> is_backed_up = false;
  };
  struct Worker {
    // A task keeps its one node, so that no allocation can fail between two steps.
    Waiting::node_type running;
    Instant since;
    bool has_ended = false;
    std::condition_variable assigned;
    std::thread thread;
  };

  void enqueue(Waiting::node_type node, Next next);
  Instant dispatch();
  Instant dispatch_queue(std::size_t index, Instant now);
  Worker& free_worker();
  void run_dispatcher() noexcept;
  void run_worker(Worker& worker) noexcept;

  const TimeSource& time_;
  Wakeup changed_;
  std::mutex mutex_;  // guards all below, and the tasks
  std::vector<QueueState> queues_;
  std::list<Worker> workers_;
  Instant dispatch_at_ = Instant::min();
  bool is_closing_ = false;
  std::thread dispatcher_;
};

}  // namespace outferry

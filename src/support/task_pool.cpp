#include "support/task_pool.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace outferry {
namespace {

constexpr auto spare_thread_lifetime = std::chrono::seconds(2);
constexpr auto pause_after_refusal = std::chrono::seconds(1);

}  // namespace

struct TaskPool::Task {
  Work work;
  std::size_t queue = 0;
  std::optional<Waiting::iterator> place;  // while the task waits
  bool is_hurried = false;                 // while its step runs
};

TaskPool::TaskPool(const std::vector<Queue>& queues, const TimeSource& time)
    : time_(time), queues_(queues.size()) {
  for (std::size_t index = 0; index < queues.size(); ++index) queues_[index].rules = queues[index];
  dispatcher_ = std::thread(&TaskPool::run_dispatcher, this);
}

TaskPool::~TaskPool() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
    for (Worker& worker : workers_) worker.assigned.notify_one();
  }
  changed_.raise();
  dispatcher_.join();
  for (Worker& worker : workers_) worker.thread.join();
  // A task's work may hold the object that holds the task.
  for (QueueState& queue : queues_) {
    for (auto& [at, task] : queue.waiting) task->work = {};
  }
}

std::shared_ptr<TaskPool::Task> TaskPool::add(Work work, Next first) {
  auto task = std::make_shared<Task>(Task{std::move(work)});
  Waiting one{{first.at, task}};
  const std::lock_guard lock(mutex_);
  enqueue(one.extract(one.begin()), first);
  changed_.raise();
  return task;
}

void TaskPool::hurry(Task& task) {
  const std::lock_guard lock(mutex_);
  if (!task.place) {
    task.is_hurried = true;
    return;
  }
  auto node = queues_[task.queue].waiting.extract(*task.place);
  const Instant at = std::min(node.key(), time_.now());
  enqueue(std::move(node), {at, task.queue});
  changed_.raise();
}

void TaskPool::enqueue(Waiting::node_type node, Next next) {
  Task& task = *node.mapped();
  node.key() = std::exchange(task.is_hurried, false) ? std::min(next.at, time_.now()) : next.at;
  task.queue = next.queue;
  task.place = queues_[next.queue].waiting.insert(std::move(node));
}

// Starts the steps that can start, and returns when the next one could.
Instant TaskPool::dispatch() {
  const Instant now = time_.now();
  Instant next = Instant::max();
  for (std::size_t index = 0; index < queues_.size() && !is_closing_; ++index)
    next = std::min(next, dispatch_queue(index, now));
  return next;
}

Instant TaskPool::dispatch_queue(std::size_t index, Instant now) {
  auto& [rules, waiting, is_backed_up] = queues_[index];
  std::size_t counted = 0;
  Instant earliest_start = now;
  for (const Worker& worker : workers_) {
    if (!worker.running || worker.running.mapped()->queue != index || worker.since + rules.patience <= now)
      continue;
    ++counted;
    earliest_start = std::min(earliest_start, worker.since);
  }
  const auto is_due = [now, &tasks = waiting] { return !tasks.empty() && tasks.begin()->first <= now; };
  while (is_due() && counted < rules.limit) {
    Task& task = *waiting.begin()->second;
    try {
      Worker& worker = free_worker();
      worker.running = waiting.extract(waiting.begin());
      worker.since = now;
      worker.assigned.notify_one();
      task.place.reset();
      ++counted;
    } catch (const std::exception& error) {
      task.work.on_refusal(error);
      enqueue(waiting.extract(waiting.begin()), {now + pause_after_refusal, index});
    }
  }
  is_backed_up = is_due();
  if (is_backed_up) return earliest_start + rules.patience;
  return waiting.empty() ? Instant::max() : waiting.begin()->first;
}

// The first free worker is always chosen, so that the later ones run out of work and end.
TaskPool::Worker& TaskPool::free_worker() {
  const auto found = std::ranges::find_if(
      workers_, [](const Worker& worker) { return !worker.running && !worker.has_ended; });
  if (found != workers_.end()) return *found;
  std::list<Worker> added(1);
  added.front().thread = std::thread(&TaskPool::run_worker, this, std::ref(added.front()));
  workers_.splice(workers_.end(), added);
  return workers_.back();
}

void TaskPool::run_dispatcher() noexcept {
  std::unique_lock lock(mutex_);
  while (!is_closing_) {
    workers_.remove_if([](Worker& worker) {
      if (worker.has_ended) worker.thread.join();
      return worker.has_ended;
    });
    const Instant until = dispatch_at_ = dispatch();
    lock.unlock();
    if (time_.wait_until(until, changed_, nullptr)) changed_.clear();
    lock.lock();
  }
}

void TaskPool::run_worker(Worker& worker) noexcept {
  std::unique_lock lock(mutex_);
  const auto is_called = [&] { return worker.running || is_closing_; };
  while (worker.assigned.wait_for(lock, spare_thread_lifetime, is_called) && worker.running) {
    Task& task = *worker.running.mapped();
    lock.unlock();
    const auto next = task.work.step();
    if (!next) task.work = {};
    lock.lock();
    if (auto node = std::exchange(worker.running, {}); next) enqueue(std::move(node), *next);
    if (dispatch() < dispatch_at_) changed_.raise();
  }
  worker.has_ended = true;
  changed_.raise();
}

}  // namespace outferry

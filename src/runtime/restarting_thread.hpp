#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "core/backoff.hpp"
#include "runtime/pipeline_context.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// A thread that works under one lease (a shard's or a replay's), and that its owner starts again when it
// ends. A failure is logged and delays the next start. Only the owner's thread may call the methods.
class RestartingThread {
 public:
  using Work = std::function<void(const Wakeup& stop)>;

  RestartingThread(const PipelineContext& context, std::string name, Work work);
  ~RestartingThread();
  RestartingThread(const RestartingThread&) = delete;
  RestartingThread& operator=(const RestartingThread&) = delete;

  // Starts the work. Returns false if the work is still running, if the backoff after a failure has not
  // elapsed, or if the system refuses a thread.
  bool start();
  void stop() { stop_.raise(); }

  bool is_running() const { return running_; }
  bool is_stopping() const { return running_ && stop_.is_raised(); }
  bool has_succeeded() const { return !running_ && thread_.joinable() && failures_ == 0; }

 private:
  void run() noexcept;
  void rest_after(const std::exception& error, Clock::duration worked_for) noexcept;

  Monitor& monitor_;
  const TimeSource& time_;
  std::string name_;
  Work work_;
  Wakeup stop_;
  std::thread thread_;
  std::atomic<bool> running_ = false;
  // The members below belong to the thread while it runs, and otherwise to the owner.
  Backoff backoff_;
  int failures_ = 0;
  Instant rests_until_;
};

}  // namespace outferry

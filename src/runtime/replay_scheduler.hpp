#pragma once

#include <cstdint>
#include <map>

#include "runtime/pipeline_context.hpp"
#include "runtime/restarting_thread.hpp"

namespace outferry {

// Serves a pipeline's replays beside its live traffic, each on a thread of its own. The leader of shard 0
// owns the scheduler. The destructor waits for the replays' sends to drain.
class ReplayScheduler {
 public:
  ReplayScheduler(const PipelineContext& context, Replays& replays, const Wakeup& stop)
      : context_(context), replays_(replays), stop_(stop) {}
  ~ReplayScheduler() { stop_all(); }
  ReplayScheduler(const ReplayScheduler&) = delete;
  ReplayScheduler& operator=(const ReplayScheduler&) = delete;

  // Starts the replays that have work. Call it a few times a second.
  void tick();

  // Returns when no replay has work left, or when stopped.
  void finish();
  bool is_busy() const { return !threads_.empty(); }

 private:
  bool start_due();
  void stop_all();

  PipelineContext context_;
  Replays& replays_;
  const Wakeup& stop_;
  std::map<std::int64_t, RestartingThread> threads_;  // by replay number
  Instant next_look_;
};

}  // namespace outferry

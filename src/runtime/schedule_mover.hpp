#pragma once

#include <optional>
#include <string>

#include "runtime/due_batches.hpp"
#include "runtime/restarting_thread.hpp"

namespace outferry {

// Moves scheduled events into the outbox as they fall due. The leader of shard 0 owns the mover. It has a
// thread and a connection only while events are due, and for a second afterwards. The move needs no lease, so
// the movers of several pipelines and relays can run at once.
class ScheduleMover {
 public:
  // `schedule` is on the owner's connection. With none, and under `once`, the mover does nothing.
  ScheduleMover(const PipelineContext& context, Schedule* schedule, const Wakeup& stop)
      : context_(context), schedule_(context.once ? nullptr : schedule), stop_(stop) {}
  ScheduleMover(const ScheduleMover&) = delete;
  ScheduleMover& operator=(const ScheduleMover&) = delete;

  // Starts moving if an event is due. Call it a few times a second. Throws if the owner's connection fails.
  void tick();

  // Whether events are due, as far as the last tick knew. Only the owner's thread may call this.
  bool is_busy() const { return has_due_ || (thread_ && thread_->is_running()); }

 private:
  void move_while_due(const Wakeup& stop);

  PipelineContext context_;
  Schedule* schedule_;
  const Wakeup& stop_;
  bool has_due_ = false;
  Instant next_look_;
  std::optional<DueBatches> batches_;  // belongs to the thread while it runs
  std::optional<RestartingThread> thread_;
};

// For `once`: moves all that is due now. Returns why some of it stays, if any does, so that the caller can
// deliver the rest before it fails.
std::optional<std::string> move_all_due(const PipelineContext& context, const OutboxConnection& outbox,
                                        const Wakeup& stop);

}  // namespace outferry

#pragma once

#include <cstdint>

#include "runtime/pipeline_context.hpp"

namespace outferry {

// Keeps a flood of due events from entering the outbox much faster than the pipeline delivers, since live
// events would queue behind all of them. A pipeline that delivers nothing sets no pace: it has no live events
// to protect, and the outbox's other pipelines need the due ones.
class MovePace {
 public:
  explicit MovePace(const PipelineContext& context) : context_(context) {}

  void on_moved(std::int64_t events);

  // Returns when the moves are at most one window ahead of the pipeline, when the pipeline has passed no
  // event for a second, or when stopped.
  void wait(const OutboxConnection& outbox, const Wakeup& stop);

 private:
  void note_progress();

  const PipelineContext& context_;
  std::int64_t ahead_ = 0;  // events that were moved, less those that the pipeline has passed since
  std::int64_t progress_ = context_.monitor.progress();
  Instant progressed_at_ = Clock::now();
};

}  // namespace outferry

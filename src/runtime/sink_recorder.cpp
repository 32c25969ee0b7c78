#include "runtime/sink_recorder.hpp"

#include <utility>

#include "operations/check.hpp"

namespace outferry {

void SinkRecorder::record() {
  if (Clock::now() < next_try_) return;
  if (sinks_.why_unwritable()) {
    next_try_ = Clock::now() + std::chrono::seconds(3);
    if (std::exchange(has_warned_, true)) return;
    for (const auto& warning : operations::check_stored_sink(pipeline_, sinks_))
      monitor_.log(log::Level::warn, warning);
    return;
  }
  const auto sink = pipeline_.destination->identity();
  if (const auto before = sinks_.record(pipeline_.name, sink); before.is_changed_by(sink)) {
    monitor_.log(log::Level::warn, operations::describe_sink_change(pipeline_, before, "will take"));
  }
  next_try_ = Instant::max();
}

}  // namespace outferry

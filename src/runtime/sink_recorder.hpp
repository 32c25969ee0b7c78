#pragma once

#include "config/pipeline.hpp"
#include "runtime/monitor.hpp"

namespace outferry {

// Stores the pipeline's sink when this relay becomes its leader, and warns if that changes the sink.
class SinkRecorder {
 public:
  SinkRecorder(const Pipeline& pipeline, SinkRecords& sinks, Monitor& monitor)
      : pipeline_(pipeline), sinks_(sinks), monitor_(monitor) {}

  // Stores the sink once. Call this before the first send, and then regularly: where the schema or a grant is
  // missing, it tries again every few seconds, so that `outferry init` needs no restart of the relay.
  void record();

 private:
  const Pipeline& pipeline_;
  SinkRecords& sinks_;
  Monitor& monitor_;
  Instant next_try_ = Instant::min();
  bool has_warned_ = false;
};

}  // namespace outferry

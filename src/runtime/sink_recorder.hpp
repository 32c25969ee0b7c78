#pragma once

#include <string>
#include <vector>

#include "runtime/monitor.hpp"
#include "runtime/pipeline.hpp"

namespace outferry {

// Warns if leading this pipeline would take the events of another sink, or if that cannot be told. Stores
// nothing.
std::vector<std::string> check_stored_sink(const Pipeline& pipeline, sql::Connection& connection);

// Stores the pipeline's sink for one term as its leader, and warns if that changes it.
class SinkRecorder {
 public:
  SinkRecorder(const Pipeline& pipeline, Monitor& monitor) : pipeline_(pipeline), monitor_(monitor) {}

  // Call it before the first send, and then regularly: where the schema or a grant is missing, it looks again
  // every few seconds, so that `outferry init` needs no restart of the relay.
  void record(sql::Connection& connection);

 private:
  const Pipeline& pipeline_;
  Monitor& monitor_;
  Instant next_try_ = Instant::min();
  bool has_warned_ = false;
};

}  // namespace outferry

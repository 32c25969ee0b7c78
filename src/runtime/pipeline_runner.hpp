#pragma once

#include <atomic>

#include "core/backoff.hpp"
#include "runtime/shard_elector.hpp"

namespace outferry {

// How one process runs its pipelines.
struct RunOptions {
  std::string relay_name;  // must differ from that of every other relay on the same database
  bool once = false;       // whether to stop when the work that existed at the start is finished
  // A pipeline that makes no progress for this long is stalled, which ends a run with `once`.
  Duration stall_timeout;
};

// Keeps one pipeline going: stands by, leads when the lease is free, and starts over after any failure.
// One thread calls prepare() and run(). Any thread may call the rest.
class PipelineRunner {
 public:
  // The arguments must outlive the runner.
  PipelineRunner(const Pipeline& pipeline, const RunOptions& options, const Wakeup& stop,
                 const TimeSource& time);

  // Checks the database and the sink, and enrolls the pipeline. Throws if the database cannot be used or the
  // sink refuses us. A sink that is merely down is an outage like any other.
  void prepare();

  // Prepares, if that is still to do, and serves until stopped or, under `once`, until done.
  void run() noexcept;

  const Pipeline& pipeline() const { return context_.pipeline; }
  Monitor& monitor() { return monitor_; }
  const Monitor& monitor() const { return monitor_; }
  bool is_prepared() const { return is_prepared_; }
  // Whether a check of the sink or the outbox is under way, which the destructor would wait for.
  bool is_checking() { return candidacy_.is_checking(); }

 private:
  void serve();

  const Wakeup& stop_;
  Monitor monitor_;
  Candidacy candidacy_;
  PipelineContext context_;
  ShardElector only_shard_;  // used if the pipeline has one shard
  Backoff backoff_;
  std::atomic<bool> is_prepared_ = false;
};

}  // namespace outferry

#pragma once

#include <atomic>

#include "core/backoff.hpp"
#include "runtime/candidacy.hpp"
#include "runtime/seat.hpp"

namespace outferry {

// Keeps one pipeline going: stands by, leads when the lease is free, and starts over after any failure.
// One thread calls prepare() and run(). Any thread may call the rest.
class Runner {
 public:
  // With `once`, run() also returns when the work that existed at its start is finished.
  Runner(const Pipeline& pipeline, const Wakeup& stop, bool once);

  // Checks the database and the sink, and registers the pipeline. Throws if the database cannot be used or
  // the sink refuses us. A sink that is merely down is an outage like any other.
  void prepare();

  // Prepares, if that is still to do, and serves until stopped.
  void run() noexcept;

  const Pipeline& pipeline() const { return pipeline_; }
  Monitor& monitor() { return monitor_; }
  const Monitor& monitor() const { return monitor_; }
  bool is_prepared() const { return is_prepared_; }
  // Whether the destructor would wait for a server.
  bool is_checking() { return candidacy_.is_checking(); }

 private:
  void serve();

  const Pipeline& pipeline_;
  const Wakeup& stop_;
  Monitor monitor_;
  Candidacy candidacy_;
  Duty duty_;
  Seat only_seat_;  // for a pipeline of one shard
  Backoff backoff_;
  std::atomic<bool> is_prepared_ = false;
};

}  // namespace outferry

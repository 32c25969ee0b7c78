#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "admin/listen.hpp"
#include "admin/server/trend.hpp"
#include "operations/reports.hpp"
#include "support/encoding.hpp"
#include "support/wakeup.hpp"

namespace outferry::admin {

// How long the database may take over one statement of a sample or of the API.
inline constexpr auto query_timeout = std::chrono::seconds(10);

// All that is known of a pipeline at one moment.
struct Snapshot {
  std::string name;
  Activity activity;
  std::optional<operations::PipelineReport> report;  // from the latest sample that succeeded
  Duration report_age{0};
  std::string sample_error;  // why the report is stale or missing; empty while it is fresh
  std::int64_t samples = 0;
  bool is_broken = false;   // the database answers, but the outbox or the position cannot be read
  bool is_stalled = false;  // events are waiting, and none has moved for the stall timeout
  Trend::Outlook outlook;
};

// Reads a pipeline's status on a thread and a connection of its own, so that no scrape waits for the
// database, and no number of scrapes adds to its load. Thread-safe.
class Sampler {
 public:
  Sampler(const MonitoredPipeline& watched, Duration interval, Duration stall_timeout);
  ~Sampler();

  const Pipeline& pipeline() const { return watched_.pipeline; }
  // Tells this pipeline from one of its name that a reload has replaced, which may have another database.
  const std::string& identity() const { return identity_; }
  Monitor& monitor() const { return watched_.monitor; }

  // The pipeline's latest state. Waits a moment for the first sample, if that has yet to arrive.
  Snapshot snapshot() const;
  std::vector<Trend::Point> history_after(Timestamp time) const;
  // Asks for the next sample at once.
  void hurry() const { hurry_.raise(); }

 private:
  void run();
  void connect();
  operations::PipelineReport read_report();
  Duration try_sample();
  void accept(operations::PipelineReport report, Instant started);

  const MonitoredPipeline watched_;
  const std::string identity_ = random_token();
  const Duration interval_;
  const Duration stall_timeout_;
  const Instant started_ = Clock::now();
  Wakeup stop_;
  Wakeup hurry_;
  std::optional<OutboxConnection> outbox_;
  bool can_read_sink_ = false;

  mutable std::mutex mutex_;  // guards all below
  mutable std::condition_variable sampled_;
  std::optional<operations::PipelineReport> report_;
  std::string error_;
  std::int64_t samples_ = 0;
  Instant sampled_at_ = started_;
  Instant moved_at_ = started_;
  Instant overdue_at_;
  Trend trend_;

  std::thread thread_;
};

}  // namespace outferry::admin

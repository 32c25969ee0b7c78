#include "runtime/service.hpp"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>

#include "operations/status.hpp"
#include "runtime/leader_session.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr auto shutdown_timeout = drain_timeout + 4s;
constexpr auto retention_shutdown_timeout = 1s;
// How often to try again to start a thread that the system has refused.
constexpr auto thread_retry_interval = 1s;
constexpr auto progress_interval = 100ms;

operations::PipelineStatus status_of(const Pipeline& pipeline, Duration timeout) {
  const OutboxConnection outbox = pipeline.connect({.timeout = timeout});
  return operations::read_status(outbox.store(), pipeline.name, &outbox.source());
}

std::int64_t count_work(const Pipeline& pipeline) noexcept {
  try {
    const auto status = status_of(pipeline, 5s);
    // Pending events count once per shard, because every shard's position passes every event.
    return status.pending.events * std::ssize(status.shard_leaders) + status.retrying;
  } catch (const std::exception&) {
    // The count is only for display, and the pipeline reports its own trouble.
    return 0;
  }
}

void add_result(RunSummary& summary, const PipelineRunner& runner) {
  const Monitor& monitor = runner.monitor();
  try {
    const auto status = status_of(runner.pipeline(), 1min);
    monitor.log(log::Level::info, fmt::format("done: {} delivered, {} dead, {} held behind them",
                                              monitor.published(), status.dead, status.held));
    summary.has_dead_events |= status.dead > 0;
  } catch (const Error& error) {
    monitor.log(log::Level::error, fmt::format("{} delivered, but cannot count dead events: {}",
                                               monitor.published(), error.what()));
    summary.has_unknown_result = true;
  }
}

}  // namespace

// The random part tells apart containers that share a host name and a process id.
std::string unique_relay_name() {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return fmt::format("{}:{}:{:08x}{}", printable_ascii(host, 64), getpid(), std::random_device()(),
                     holder_suffix);
}

Service::Supervised::Supervised(const Pipeline& pipeline, Service& service)
    : runner(pipeline, service.options_, service.stop_, service.time_),
      thread(
          [this, &service] {
            if (service.counts_work_) total_work = count_work(runner.pipeline());
            runner.run();
          },
          service.stop_, service.thread_finished_) {}

Service::Service(const std::vector<Pipeline>& pipelines, RunOptions options, const Wakeup& stop,
                 const TimeSource& time)
    : options_(std::move(options)),
      stop_(stop),
      time_(time),
      retention_thread_([this] { retention_->run(); }, stop, thread_finished_) {
  for (const Pipeline& pipeline : pipelines) pipelines_.emplace_back(pipeline, *this);
}

void Service::check_lone_pipeline() {
  if (pipelines_.size() == 1) pipelines_.front().runner.prepare();
}

std::vector<MonitoredPipeline> Service::pipelines() {
  std::vector<MonitoredPipeline> monitored;
  for (Supervised& each : pipelines_) monitored.push_back({each.runner.pipeline(), each.runner.monitor()});
  return monitored;
}

std::vector<const PipelineRunner*> Service::runners() const {
  std::vector<const PipelineRunner*> all;
  for (const Supervised& each : pipelines_) all.push_back(&each.runner);
  return all;
}

void Service::start_pipelines() {
  for (Supervised& each : pipelines_) each.thread.try_start(each.runner.monitor());
}

void Service::run_until_stopped() {
  retention_.emplace(runners(), options_.relay_name, stop_, time_);
  do {
    start_pipelines();
    retention_thread_.try_start(pipelines_.front().runner.monitor(), "retention");
  } while (!time_.wait_for(thread_retry_interval, stop_));
  log::info("stopping");
}

void Service::run_until_done(const ShowProgress& show_progress) {
  counts_work_ = static_cast<bool>(show_progress);
  for (Supervised& each : pipelines_) each.progressed_at = time_.now();
  do {
    thread_finished_.clear();
    start_pipelines();
    std::int64_t done = 0;
    std::int64_t total = 0;
    bool is_any_working = false;
    for (Supervised& each : pipelines_) {
      const auto progress = each.runner.monitor().progress();
      if (std::exchange(each.progress, progress) != progress) each.progressed_at = time_.now();
      done += progress;
      total += each.total_work;
      is_any_working |=
          !each.thread.is_finished() && time_.now() - each.progressed_at < options_.stall_timeout;
    }
    if (!is_any_working) return;
    if (show_progress) show_progress(done, total);
  } while (!time_.wait_for(progress_interval, stop_, &thread_finished_));
}

RunSummary Service::summarize() {
  RunSummary summary;
  std::vector<const PipelineRunner*> finished;
  for (const Supervised& each : pipelines_) {
    if (each.thread.is_finished()) {
      finished.push_back(&each.runner);
      continue;
    }
    const auto problem = each.runner.monitor().last_problem();
    summary.stalls.push_back(fmt::format("pipeline {} made no progress for {}: {}",
                                         each.runner.pipeline().name, format_duration(options_.stall_timeout),
                                         problem.empty() ? "see `outferry status`" : problem));
  }
  RetentionWorker(runners(), options_.relay_name, stop_, time_).run_once(finished);
  for (const PipelineRunner* runner : finished) add_result(summary, *runner);
  return summary;
}

// Returns false if the thread is still running at the deadline.
bool Service::wait_for(const WorkerThread& thread, Instant deadline) {
  while (thread.is_running()) {
    if (!time_.wait_until(deadline, thread_finished_, nullptr)) return false;
    thread_finished_.clear();
  }
  return true;
}

Service::Shutdown Service::shut_down() {
  stop_.raise();
  const Instant deadline = time_.now() + shutdown_timeout;
  for (Supervised& each : pipelines_) {
    if (wait_for(each.thread, deadline)) continue;
    each.runner.monitor().log(log::Level::error,
                              "stopping without recording progress; some events will be sent again");
    return Shutdown::unrecorded;
  }
  const bool is_waiting =
      !wait_for(retention_thread_, time_.now() + retention_shutdown_timeout) ||
      std::ranges::any_of(pipelines_, [](Supervised& each) { return each.runner.is_checking(); });
  return is_waiting ? Shutdown::still_waiting : Shutdown::clean;
}

}  // namespace outferry

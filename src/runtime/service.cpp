#include "runtime/service.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "operations/status.hpp"
#include "runtime/failure.hpp"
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
// How often to look whether a pipeline that a reload has stopped is finished.
constexpr Duration handover_interval = 20ms;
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

Service::Supervised::Supervised(std::shared_ptr<const Pipeline> served, Service& service)
    : pipeline(std::move(served)),
      runner(*pipeline, service.options_, service.shared_, stop, service.time_) {}

Service::Retention::Retention(Service& service)
    : pipelines(service.pipelines_),
      worker(service.runners(), service.options_.relay_name, stop, service.time_),
      thread([this] { worker.run(); }, stop, service.thread_finished_) {}

Service::Service(const SharedPipelines& pipelines, RunOptions options, const Wakeup& stop,
                 const TimeSource& time)
    : options_(std::move(options)), stop_(stop), time_(time) {
  for (const auto& pipeline : pipelines) pipelines_.push_back(std::make_shared<Supervised>(pipeline, *this));
}

void Service::check_lone_pipeline() {
  if (pipelines_.size() == 1 && !pipelines_.front()->pipeline->tenant) pipelines_.front()->runner.prepare();
}

std::vector<MonitoredPipeline> Service::pipelines() {
  std::vector<MonitoredPipeline> monitored;
  for (const auto& each : pipelines_)
    monitored.push_back({each->runner.pipeline(), each->runner.monitor(), each->runner.connection(), each});
  return monitored;
}

std::vector<const PipelineRunner*> Service::runners() const {
  std::vector<const PipelineRunner*> all;
  for (const auto& each : pipelines_) all.push_back(&each->runner);
  return all;
}

void Service::start(const std::shared_ptr<Supervised>& pipeline) {
  const auto step = [this, pipeline] {
    if (!pipeline->has_begun.exchange(true) && counts_work_)
      pipeline->total_work = count_work(*pipeline->pipeline);
    const auto next = pipeline->runner.step();
    if (!next) {
      pipeline->is_finished = true;
      thread_finished_.raise();
    }
    return next;
  };
  const auto on_refusal = [&monitor = pipeline->runner.monitor()](const std::exception& error) {
    report_failure(monitor, error);
  };
  try {
    pipeline->task = shared_.steps.add({step, on_refusal}, {time_.now(), pipeline->runner.first_queue()});
  } catch (const std::exception& error) {
    on_refusal(error);
  }
}

void Service::start_pipelines() {
  for (const auto& each : pipelines_) {
    const auto is_former_self = [&](const auto& former) {
      return former->pipeline->name == each->pipeline->name && former->is_running();
    };
    if (!each->task && std::ranges::none_of(leaving_, is_former_self)) start(each);
  }
}

// Drops only what can be destroyed without a wait.
void Service::drop_finished() {
  std::erase_if(leaving_,
                [](const auto& each) { return !each->is_running() && !each->runner.is_checking(); });
}

// Makes the worker for the present pipelines, once the one for the former ones has ended.
void Service::renew_retention() {
  if (retention_ && (!retention_->stop.is_raised() || retention_->thread.is_running())) return;
  auto next = std::make_unique<Retention>(*this);
  if (retention_) next->worker.inherit(retention_->worker);
  retention_ = std::move(next);
}

bool Service::run_until_stopped(const Wakeup* interrupt, Instant deadline) {
  while (true) {
    drop_finished();
    start_pipelines();
    Monitor& first = pipelines_.front()->runner.monitor();
    try {
      renew_retention();
      retention_->thread.try_start(first, "retention");
    } catch (const std::exception& error) {
      report_failure(first, error, "retention");
    }
    const bool is_settled = leaving_.empty() && !(retention_ && retention_->stop.is_raised());
    const Duration pause = is_settled ? Duration(thread_retry_interval) : handover_interval;
    if (time_.wait_until(std::min(time_.now() + pause, deadline), stop_, interrupt)) break;
    if (time_.now() >= deadline || (interrupt != nullptr && interrupt->is_raised())) return false;
  }
  log::info("stopping");
  return true;
}

Service::Changes Service::replace_pipelines(const SharedPipelines& pipelines) {
  std::map<std::string_view, std::shared_ptr<Supervised>> former;
  for (const auto& each : pipelines_) former.emplace(each->pipeline->name, each);
  Changes changes;
  std::vector<std::shared_ptr<Supervised>> next;
  for (const auto& pipeline : pipelines) {
    const auto found = former.find(pipeline->name);
    if (found != former.end() && found->second->pipeline->fingerprint == pipeline->fingerprint) {
      next.push_back(former.extract(found).mapped());
      ++changes.kept;
    } else {
      next.push_back(std::make_shared<Supervised>(pipeline, *this));
      ++(found == former.end() ? changes.added : changes.changed);
    }
  }
  changes.removed = static_cast<int>(former.size()) - changes.changed;

  leaving_.reserve(leaving_.size() + former.size());
  for (const auto& [name, each] : former) {
    ask_to_stop(*each);
    leaving_.push_back(each);
  }
  if (retention_ && next != pipelines_) retention_->stop.raise();
  pipelines_ = std::move(next);
  return changes;
}

void Service::run_until_done(const ShowProgress& show_progress) {
  counts_work_ = static_cast<bool>(show_progress);
  for (const auto& each : pipelines_) each->progressed_at = time_.now();
  do {
    thread_finished_.clear();
    start_pipelines();
    std::int64_t done = 0;
    std::int64_t total = 0;
    bool is_any_working = false;
    for (const auto& each : pipelines_) {
      const auto progress = each->runner.monitor().progress();
      if (std::exchange(each->progress, progress) != progress ||
          (each->task && !each->has_begun && shared_.steps.is_backed_up(StepQueue::starting)))
        each->progressed_at = time_.now();
      done += progress;
      total += each->total_work;
      is_any_working |= !each->is_finished && time_.now() - each->progressed_at < options_.stall_timeout;
    }
    if (!is_any_working) return;
    if (show_progress) show_progress(done, total);
  } while (!time_.wait_for(progress_interval, stop_, &thread_finished_));
}

RunSummary Service::summarize() {
  RunSummary summary;
  std::vector<const PipelineRunner*> finished;
  for (const auto& each : pipelines_) {
    if (each->is_finished) {
      finished.push_back(&each->runner);
      continue;
    }
    const auto problem = each->runner.monitor().last_problem();
    summary.stalls.push_back(fmt::format(
        "pipeline {} made no progress for {}: {}", each->runner.pipeline().name,
        format_duration(options_.stall_timeout), problem.empty() ? "see `outferry status`" : problem));
  }
  RetentionWorker(runners(), options_.relay_name, stop_, time_).run_once(finished);
  for (const PipelineRunner* runner : finished) add_result(summary, *runner);
  return summary;
}

// Returns false if the work is still running at the deadline.
bool Service::wait_while(const std::function<bool()>& is_running, Instant deadline) {
  while (is_running()) {
    if (!time_.wait_until(deadline, thread_finished_, nullptr)) return false;
    thread_finished_.clear();
  }
  return true;
}

void Service::ask_to_stop(Supervised& pipeline) {
  pipeline.stop.raise();
  if (pipeline.task) shared_.steps.hurry(*pipeline.task);
}

void Service::ask_all_to_stop() {
  stop_.raise();
  for (const auto& each : pipelines_) ask_to_stop(*each);
  if (retention_) retention_->stop.raise();
}

Service::Shutdown Service::shut_down() {
  ask_all_to_stop();
  const Instant deadline = time_.now() + shutdown_timeout;
  bool is_waiting = false;
  for (const auto* group : {&leaving_, &pipelines_}) {
    for (const auto& each : *group) {
      if (wait_while([&] { return each->is_running(); }, deadline)) continue;
      // An idle pipeline has nothing to record, and its lease expires by itself.
      if (each->runner.monitor().activity().wakefulness != Wakefulness::awake) {
        is_waiting = true;
        continue;
      }
      each->runner.monitor().log(log::Level::error,
                                 "stopping without recording progress; some events will be sent again");
      return Shutdown::unrecorded;
    }
  }
  const auto is_checking = [](const auto& each) { return each->runner.is_checking(); };
  shared_.sessions.cancel();
  is_waiting = is_waiting ||
               (retention_ && !wait_while([&] { return retention_->thread.is_running(); },
                                          time_.now() + retention_shutdown_timeout)) ||
               std::ranges::any_of(pipelines_, is_checking) || std::ranges::any_of(leaving_, is_checking);
  return is_waiting ? Shutdown::still_waiting : Shutdown::clean;
}

}  // namespace outferry

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <list>
#include <thread>

#include "cli/progress_bar.hpp"
#include "cli/settings.hpp"
#include "cli/stop_signal.hpp"
#include "databases/sql/schema.hpp"
#include "databases/sql/status.hpp"
#include "runtime/failure.hpp"
#include "runtime/janitor.hpp"
#include "runtime/runner.hpp"
#include "runtime/term.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto shutdown_timeout = drain_timeout + 4s;

// Work that goes on until the stop signal, on a thread that may be unobtainable for a while.
class Task {
 public:
  Task(std::function<void()> work, const Wakeup& on_finish) : work_(std::move(work)), on_finish_(on_finish) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  ~Task() {
    stop_signal().raise();
    if (thread_.joinable()) thread_.join();
  }

  // Does nothing once it has succeeded. The monitor shows why it has not.
  void try_start(Monitor& monitor, std::string_view part = {}) noexcept {
    if (thread_.joinable()) return;
    try {
      thread_ = std::thread([this] {
        work_();
        is_finished_ = true;
        on_finish_.raise();
      });
    } catch (const std::exception& error) {
      report_failure(monitor, error, part);
    }
  }

  bool is_finished() const { return is_finished_; }

  // False if it is still running at the deadline.
  bool wait_until(Instant deadline) const {
    while (thread_.joinable() && !is_finished_) {
      if (!on_finish_.wait_until(deadline)) return false;
      on_finish_.clear();
    }
    return true;
  }

 private:
  std::function<void()> work_;
  const Wakeup& on_finish_;
  std::atomic<bool> is_finished_ = false;
  std::thread thread_;
};

sql::PipelineStatus status_of(const Pipeline& pipeline, Duration timeout) {
  return sql::read_status(*sql::connect_current(*pipeline.database, {.timeout = timeout}), pipeline.name,
                          *pipeline.source);
}

std::int64_t count_work(const Pipeline& pipeline) noexcept {
  try {
    const auto status = status_of(pipeline, 5s);
    // Each shard passes every event.
    return status.pending.events * std::ssize(status.shard_leaders) + status.retrying;
  } catch (const std::exception&) {
    // Only the progress bar needs the count, and the pipeline reports its own trouble.
    return 0;
  }
}

struct Job {
  Job(const Pipeline& pipeline, bool once, const Wakeup& on_finish)
      : runner(pipeline, stop_signal(), once),
        task(
            [this, once] {
              if (once && ProgressBar::is_visible()) total = count_work(runner.pipeline());
              runner.run();
            },
            on_finish) {}

  Runner runner;
  std::atomic<std::int64_t> total = 0;
  std::int64_t progress = 0;
  Instant progressed_at = Clock::now();
  Task task;  // last, so that its thread ends first
};

void start_all(std::list<Job>& jobs) {
  for (Job& job : jobs) job.task.try_start(job.runner.monitor());
}

// Returns when stopped, or when every pipeline has finished or stalled.
void watch(std::list<Job>& jobs, const Wakeup& task_finished, Duration stall_timeout) {
  ProgressBar bar(0);
  do {
    task_finished.clear();
    start_all(jobs);
    std::int64_t progress = 0;
    std::int64_t total = 0;
    bool any_running = false;
    for (Job& job : jobs) {
      if (std::exchange(job.progress, job.runner.monitor().progress()) != job.progress)
        job.progressed_at = Clock::now();
      progress += job.progress;
      total += job.total;
      any_running |= !job.task.is_finished() && Clock::now() - job.progressed_at < stall_timeout;
    }
    if (!any_running) return;
    bar.set_total(total);
    bar.show(progress);
  } while (task_finished.wait_with(stop_signal().descriptor(), POLLIN, Clock::now() + 100ms).events == 0);
}

void stop_all(std::list<Job>& jobs) {
  stop_signal().raise();
  const Instant deadline = Clock::now() + shutdown_timeout;
  for (Job& job : jobs) {
    if (job.task.wait_until(deadline)) continue;
    job.runner.monitor().log(log::Level::error,
                             "stopping without recording progress; some events will be sent again");
    std::_Exit(failure);
  }
}

ExitStatus conclude(const Runner& runner) {
  const Monitor& monitor = runner.monitor();
  try {
    const auto status = status_of(runner.pipeline(), 1min);
    monitor.log(log::Level::info, fmt::format("done: {} delivered, {} dead, {} held behind them",
                                              monitor.published(), status.dead, status.held));
    return status.dead > 0 ? dead_events : done;
  } catch (const Error& error) {
    monitor.log(log::Level::error, fmt::format("{} delivered, but cannot count dead events: {}",
                                               monitor.published(), error.what()));
    return failure;
  }
}

ExitStatus run_once(std::list<Job>& jobs, Janitor& janitor, const Wakeup& task_finished,
                    Duration stall_timeout) {
  watch(jobs, task_finished, stall_timeout);
  std::vector<const Runner*> finished;
  std::vector<std::string> stalls;
  for (const Job& job : jobs) {
    if (job.task.is_finished()) {
      finished.push_back(&job.runner);
      continue;
    }
    const auto problem = job.runner.monitor().last_problem();
    stalls.push_back(fmt::format("pipeline {} made no progress for {}: {}", job.runner.pipeline().name,
                                 format_duration(stall_timeout),
                                 problem.empty() ? "see `outferry status`" : problem));
  }
  if (stop_signal().is_raised()) {
    stop_all(jobs);
    throw Error("stopped before all events were delivered");
  }
  janitor.run_once(finished);
  ExitStatus result = done;
  for (const Runner* runner : finished) {
    const ExitStatus own = conclude(*runner);
    if (own != done && result != failure) result = own;
  }
  for (std::size_t i = 1; i < stalls.size(); ++i) log::error("{}", stalls[i]);
  stop_all(jobs);
  if (!stalls.empty()) throw Error("{}", stalls.front());
  return result;
}

ExitStatus run_until_stopped(std::list<Job>& jobs, Janitor& janitor, const Wakeup& task_finished) {
  Task pruning([&] { janitor.run(); }, task_finished);
  do {
    start_all(jobs);
    pruning.try_start(jobs.front().runner.monitor(), "retention");
  } while (!stop_signal().wait_until(Clock::now() + 1s));
  log::info("stopping");
  stop_all(jobs);
  // Either may be connecting to a server that does not answer. Both can be cut off anywhere.
  const auto is_checking = [](Job& job) { return job.runner.is_checking(); };
  if (!pruning.wait_until(Clock::now() + 1s) || std::ranges::any_of(jobs, is_checking)) std::_Exit(done);
  return done;
}

std::unique_ptr<admin::Listener> start_listening(const Settings& settings, std::list<Job>& jobs) {
  if (!settings.listen) return nullptr;
  std::vector<admin::Watched> watched;
  for (Job& job : jobs) watched.push_back({job.runner.pipeline(), job.runner.monitor()});
  return admin::listen(*settings.listen, watched, settings.stall_timeout);
}

ExitStatus run(const Invocation& invocation) {
  // Log rotation and closing terminals send it, and neither means that events should stop.
  std::signal(SIGHUP, SIG_IGN);
  const Settings settings = Settings::read(invocation);
  stop_on_signals();
  const Wakeup task_finished;
  std::list<Job> jobs;
  std::vector<const Runner*> runners;
  for (const Pipeline& pipeline : settings.pipelines) {
    runners.push_back(&jobs.emplace_back(pipeline, settings.once, task_finished).runner);
  }
  // A lone pipeline that cannot start is an error. Among several, it must not hold up the others.
  if (jobs.size() == 1) jobs.front().runner.prepare();
  const auto listener = start_listening(settings, jobs);
  Janitor janitor(runners, stop_signal());
  for (Job& job : jobs) job.progressed_at = Clock::now();
  return settings.once ? run_once(jobs, janitor, task_finished, settings.stall_timeout)
                       : run_until_stopped(jobs, janitor, task_finished);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .help = "Relay events from the outbox to the sink",
          .flags = Settings::flags(),
          .run = run};
}

}  // namespace outferry::cli

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/pipeline_runner.hpp"
#include "runtime/retention_worker.hpp"
#include "runtime/worker_thread.hpp"

namespace outferry {

// A name for this process that no other relay has.
std::string unique_relay_name();

// A pipeline, and what it is doing in this process.
struct MonitoredPipeline {
  const Pipeline& pipeline;
  Monitor& monitor;
  SharedConnection& connection;
  std::shared_ptr<const void> owner;  // keeps these alive after a reload has removed the pipeline
};

// How a run with `once` ended.
struct RunSummary {
  bool has_dead_events = false;
  bool has_unknown_result = false;  // a pipeline finished, but its dead events could not be counted
  std::vector<std::string> stalls;  // for each pipeline that did not finish, a sentence with the cause
};

// Starts, supervises and stops a process's pipelines, and prunes their outboxes.
// One pipeline's failure never affects another. One thread calls the methods, in the order below.
class Service {
 public:
  // Raising `stop` asks every pipeline to finish, and the service raises it too when it shuts down.
  // `stop` and `time` must outlive the service.
  Service(const SharedPipelines& pipelines, RunOptions options, const Wakeup& stop,
          const TimeSource& time = real_time());
  ~Service() { ask_all_to_stop(); }

  // If there is only one pipeline, throws unless it can start. Among several, each keeps trying.
  void check_lone_pipeline();

  std::vector<MonitoredPipeline> pipelines();

  // Runs a service without `once`. Returns true when `stop` is raised, and false when `interrupt` is or at
  // the deadline, after which the pipelines go on and this may be called again.
  bool run_until_stopped(const Wakeup* interrupt = nullptr, Instant deadline = Instant::max());

  struct Changes {
    int added = 0;
    int changed = 0;
    int removed = 0;
    int kept = 0;
  };
  // Makes these the service's pipelines, between two calls of run_until_stopped(). One with the name and the
  // fingerprint of a running one is not touched. The others stop as for `stop`, and a changed one starts only
  // after its former self has recorded its progress. Changes nothing if it throws.
  Changes replace_pipelines(const SharedPipelines& pipelines);

  // run_until_done() runs a service with `once`, and returns when `stop` is raised or every pipeline has
  // finished or stalled. If `show_progress` is set, the work is counted first, and the function is called
  // several times a second.
  using ShowProgress = std::function<void(std::int64_t done, std::int64_t total)>;
  void run_until_done(const ShowProgress& show_progress = {});
  // Prunes where a retention was given, and logs each pipeline's result. Call it after run_until_done(),
  // unless `stop` was raised.
  RunSummary summarize();

  enum class Shutdown : std::uint8_t {
    clean,
    // All progress is recorded, but pruning or a check still waits for a server, and so would the destructor.
    // Both can safely be cut off.
    still_waiting,
    // A pipeline did not stop in time, so some of its events will be sent again. The destructor would wait
    // for it.
    unrecorded,
  };
  Shutdown shut_down();

 private:
  struct Supervised {
    Supervised(std::shared_ptr<const Pipeline> served, Service& service);

    std::shared_ptr<const Pipeline> pipeline;
    Wakeup stop;
    PipelineRunner runner;
    std::atomic<std::int64_t> total_work = 0;
    std::int64_t progress = 0;
    Instant progressed_at;
    std::shared_ptr<TaskPool::Task> task;  // null until the pipeline is started
    std::atomic<bool> has_begun = false;
    std::atomic<bool> is_finished = false;

    bool is_running() const { return task && !is_finished; }
  };

  // Pruning for one set of pipelines.
  struct Retention {
    explicit Retention(Service& service);

    std::vector<std::shared_ptr<Supervised>> pipelines;
    Wakeup stop;
    RetentionWorker worker;
    WorkerThread thread;
  };

  void start(const std::shared_ptr<Supervised>& pipeline);
  void ask_to_stop(Supervised& pipeline);
  void ask_all_to_stop();
  void drop_finished();
  void renew_retention();
  void start_pipelines();
  std::vector<const PipelineRunner*> runners() const;
  bool wait_while(const std::function<bool()>& is_running, Instant deadline);

  const RunOptions options_;
  const Wakeup& stop_;
  const TimeSource& time_;
  Wakeup thread_finished_;
  bool counts_work_ = false;
  SharedResources shared_{options_, time_};
  std::vector<std::shared_ptr<Supervised>> pipelines_;
  std::vector<std::shared_ptr<Supervised>> leaving_;  // removed or replaced, and still finishing
  std::unique_ptr<Retention> retention_;
};

}  // namespace outferry

#include <csignal>
#include <cstdlib>

#include "cli/progress_bar.hpp"
#include "cli/run_settings.hpp"
#include "cli/stop_signal.hpp"
#include "tracing/traced_sink.hpp"

namespace outferry::cli {
namespace {

// The process ends here if a thread is stuck, since the service's destructor would wait for that thread.
Service::Shutdown shut_down(Service& service) {
  const auto shutdown = service.shut_down();
  if (shutdown == Service::Shutdown::unrecorded) std::_Exit(failure);
  return shutdown;
}

ExitStatus run_until_stopped(Service& service) {
  service.run_until_stopped();
  if (shut_down(service) == Service::Shutdown::still_waiting) std::_Exit(done);
  return done;
}

void run_with_progress_bar(Service& service) {
  if (!ProgressBar::is_visible()) return service.run_until_done();
  ProgressBar bar(0);
  service.run_until_done([&](std::int64_t progress, std::int64_t total) {
    bar.set_total(total);
    bar.show(progress);
  });
}

ExitStatus run_once(Service& service) {
  run_with_progress_bar(service);
  if (stop_signal().is_raised()) {
    shut_down(service);
    throw Error("stopped before all events were delivered");
  }
  const RunSummary summary = service.summarize();
  for (std::size_t i = 1; i < summary.stalls.size(); ++i) log::error("{}", summary.stalls[i]);
  shut_down(service);
  if (!summary.stalls.empty()) throw Error("{}", summary.stalls.front());
  return summary.has_unknown_result ? failure : summary.has_dead_events ? dead_events : done;
}

ExitStatus run_relay(const Invocation& invocation) {
  // Log rotation and closing terminals send SIGHUP, and neither means that events should stop.
  std::signal(SIGHUP, SIG_IGN);
  RunSettings settings = RunSettings::read(invocation);
  if (const auto exporter = tracing::Exporter::from_environment()) {
    for (Pipeline& pipeline : settings.pipelines)
      pipeline.destination = tracing::with_spans(std::move(pipeline.destination), pipeline.name, exporter);
  }
  stop_on_signals();
  Service service(settings.pipelines, {unique_relay_name(), settings.once, settings.stall_timeout},
                  stop_signal());
  service.check_lone_pipeline();
  const auto listener = settings.listen
                            ? admin::listen(*settings.listen, service.pipelines(), settings.stall_timeout)
                            : nullptr;
  return settings.once ? run_once(service) : run_until_stopped(service);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .help = "Relay events from the outbox to the sink",
          .flags = RunSettings::declared_settings(),
          .run = run_relay};
}

}  // namespace outferry::cli

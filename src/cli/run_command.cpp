#include <cstdlib>

#include "cli/descriptor_limit.hpp"
#include "cli/progress_bar.hpp"
#include "cli/run_settings.hpp"
#include "cli/stop_signal.hpp"
#include "runtime/failure.hpp"
#include "tracing/traced_sink.hpp"

namespace outferry::cli {
namespace {

// The process ends here if a thread is stuck, since the service's destructor would wait for that thread.
Service::Shutdown shut_down(Service& service) {
  const auto shutdown = service.shut_down();
  if (shutdown == Service::Shutdown::unrecorded) std::_Exit(failure);
  return shutdown;
}

SharedPipelines take_pipelines(RunSettings& settings, const std::shared_ptr<tracing::Exporter>& exporter) {
  SharedPipelines shared;
  for (Pipeline& pipeline : settings.pipelines) {
    if (exporter)
      pipeline.destination = tracing::with_spans(std::move(pipeline.destination), pipeline.name, exporter);
    shared.push_back(std::make_shared<const Pipeline>(std::move(pipeline)));
  }
  return shared;
}

// What a running relay needs to read its config file again.
struct Reloader {
  const Invocation& invocation;
  const RunSettings& first;
  std::shared_ptr<tracing::Exporter> exporter;
  admin::Listener* listener;  // may be null

  void reload(Service& service) const {
    std::string error;
    try {
      RunSettings settings = RunSettings::reread(invocation);
      const auto changes = service.replace_pipelines(take_pipelines(settings, exporter));
      if (settings.fingerprint != first.fingerprint)
        log::warn(
            "of the process's own settings, only log_level changes while it runs; the others take a restart");
      log::info("reloaded the config file: {} new, {} changed, {} removed, {} unchanged", changes.added,
                changes.changed, changes.removed, changes.kept);
      log::set_level(settings.log_level);
    } catch (const std::exception& failure) {
      error = explain(failure);
      log::error("the config file is not reloaded, and nothing has changed: {}", error);
    }
    if (listener != nullptr) listener->watch(service.pipelines(), error);
  }
};

ExitStatus run_until_stopped(Service& service, const Reloader& reloader) {
  while (!service.run_until_stopped(&reload_signal())) {
    reload_signal().clear();
    if (reloader.first.has_file) reloader.reload(service);
  }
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
  reload_on_signal();
  raise_descriptor_limit();
  RunSettings settings = RunSettings::read(invocation);
  const auto exporter = tracing::Exporter::from_environment();
  stop_on_signals();
  Service service(take_pipelines(settings, exporter),
                  {unique_relay_name(), settings.once, settings.stall_timeout}, stop_signal());
  service.check_lone_pipeline();
  const auto listener = settings.listen
                            ? admin::listen(*settings.listen, service.pipelines(), settings.stall_timeout)
                            : nullptr;
  return settings.once ? run_once(service)
                       : run_until_stopped(service, {invocation, settings, exporter, listener.get()});
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .help = "Relay events from the outbox to the sink",
          .flags = RunSettings::declared_settings(),
          .run = run_relay};
}

}  // namespace outferry::cli

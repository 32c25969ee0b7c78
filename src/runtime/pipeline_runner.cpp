#include "runtime/pipeline_runner.hpp"

#include <algorithm>
#include <random>

#include "operations/check.hpp"
#include "operations/scheduled.hpp"
#include "retention/policy.hpp"
#include "runtime/dead_letter_sender.hpp"
#include "runtime/failure.hpp"
#include "runtime/schedule_mover.hpp"
#include "runtime/shard_balancer.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

void enroll(const Pipeline& pipeline, const OutboxConnection& outbox, StartAt start) {
  if (!pipeline.source.can_be_sharded && outbox.store().leases().count_shards(pipeline.name) > 1) {
    throw ConfigError(
        "pipeline \"{}\" has several shards, so it can only poll the managed table; run it that way with "
        "--shards 1 first",
        pipeline.name);
  }
  outbox.store().pipelines().enroll({pipeline.name, pipeline.source, start, pipeline.shards.value_or(1)},
                                    outbox.source());
}

}  // namespace

PipelineRunner::PipelineRunner(const Pipeline& pipeline, const RunOptions& options, const Wakeup& stop,
                               const TimeSource& time)
    : stop_(stop),
      monitor_(pipeline.name),
      candidacy_(pipeline),
      context_{pipeline, monitor_, candidacy_, time, options.relay_name, options.once},
      only_shard_(context_, {}),
      backoff_(50ms, std::min<Duration>(pipeline.policy.max_outage_backoff, 2s), std::random_device()()) {}

void PipelineRunner::prepare() {
  const Pipeline& pipeline = context_.pipeline;
  const OutboxConnection outbox = pipeline.connect({.timeout = 30s});
  auto warnings = operations::check_outbox(pipeline, outbox);
  if (auto warning = operations::check_schedule_in_use(outbox.source()))
    warnings.push_back(std::move(*warning));
  try {
    for (auto& warning : pipeline.destination->check()) warnings.push_back(std::move(warning));
  } catch (const ConfigError&) {
    throw;
  } catch (const Error& error) {
    warnings.push_back(fmt::format("sink unavailable: {}", error.what()));
  }
  if (pipeline.retention.archive) pipeline.retention.archive->prepare();
  enroll(pipeline, outbox, pipeline.start);
  if (pipeline.shards) outbox.store().leases().reshard(pipeline.name, outbox.source(), *pipeline.shards);
  retention::store_settings(outbox.store().pipelines(), pipeline.name, pipeline.retention,
                            retention::Overwrite::yes);
  for (const auto& warning : warnings) monitor_.log(log::Level::warn, warning);
  is_prepared_ = true;
}

void PipelineRunner::run() noexcept {
  const TimeSource& time = context_.time;
  int failures = 0;
  do {
    const auto progress = monitor_.progress();
    const Instant started = time.now();
    try {
      if (!is_prepared_) prepare();
      serve();
      return;
    } catch (const std::exception& error) {
      report_failure(monitor_, error);
    }
    const bool had_recovered = monitor_.progress() > progress || time.now() - started > 1min;
    failures = had_recovered ? 1 : std::min(failures + 1, 64);
  } while (!time.wait_for(backoff_.after(failures), stop_));
}

void PipelineRunner::serve() {
  const Pipeline& pipeline = context_.pipeline;
  const OutboxConnection outbox = context_.connect();
  // The pipeline is enrolled again, because a failover can lose its rows. It then starts from the oldest
  // event, so that none is skipped.
  enroll(pipeline, outbox, StartAt::oldest);
  retention::store_settings(outbox.store().pipelines(), pipeline.name, pipeline.retention,
                            retention::Overwrite::no);
  std::optional<DeadLetterSender> dead_letters;
  if (pipeline.dead_letter_topic) dead_letters.emplace(context_);
  const auto unmoved = context_.once ? move_all_due(context_, outbox, stop_) : std::nullopt;
  if (const auto shards = outbox.store().leases().count_shards(pipeline.name); shards == 1) {
    only_shard_.lead(outbox, stop_);
  } else {
    ShardBalancer(context_, shards).run(outbox.store(), stop_);
  }
  if (dead_letters && context_.once && !stop_.is_raised()) dead_letters->finish(stop_);
  if (unmoved && !stop_.is_raised()) throw Error("{}", *unmoved);
}

}  // namespace outferry

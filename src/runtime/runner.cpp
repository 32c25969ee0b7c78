#include "runtime/runner.hpp"

#include <algorithm>
#include <random>

#include "databases/sql/schema.hpp"
#include "databases/sql/shards.hpp"
#include "runtime/balancer.hpp"
#include "runtime/failure.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// Returns how many shards the pipeline has.
std::int64_t enroll(const Pipeline& pipeline, sql::Connection& connection, sql::Start start) {
  if (!pipeline.source->can_be_sharded() && sql::count_shards(connection, pipeline.name) > 1) {
    throw ConfigError(
        "pipeline \"{}\" has several shards, so it can only poll the managed table; run it that way with "
        "--shards 1 first",
        pipeline.name);
  }
  sql::register_pipeline(connection, pipeline.name, *pipeline.source, start, pipeline.shards.value_or(1));
  return sql::count_shards(connection, pipeline.name);
}

}  // namespace

Runner::Runner(const Pipeline& pipeline, const Wakeup& stop, bool once)
    : pipeline_(pipeline),
      stop_(stop),
      monitor_(pipeline.name),
      candidacy_(pipeline),
      duty_{pipeline, monitor_, candidacy_, once},
      only_seat_(duty_, {}),
      backoff_(50ms, std::min<Duration>(pipeline.policy.max_outage_backoff, 2s), std::random_device()()) {}

void Runner::prepare() {
  const Pipeline& pipeline = pipeline_;
  const auto connection = sql::connect_current(*pipeline.database, {.timeout = 30s});
  auto warnings = pipeline.check_database(*connection);
  try {
    for (auto& warning : pipeline.destination->check()) warnings.push_back(std::move(warning));
  } catch (const ConfigError&) {
    throw;
  } catch (const Error& error) {
    warnings.push_back(fmt::format("sink unavailable: {}", error.what()));
  }
  if (pipeline.retention.archive) pipeline.retention.archive->prepare();
  enroll(pipeline, *connection, pipeline.start);
  if (pipeline.shards) sql::reshard(*connection, pipeline.name, *pipeline.source, *pipeline.shards);
  retention::store_wish(*connection, pipeline.name, pipeline.retention, retention::Overwrite::yes);
  for (const auto& warning : warnings) monitor_.log(log::Level::warn, warning);
  is_prepared_ = true;
}

void Runner::run() noexcept {
  int failures = 0;
  do {
    const auto progress = monitor_.progress();
    const Instant started = Clock::now();
    try {
      if (!is_prepared_) prepare();
      serve();
      return;
    } catch (const std::exception& error) {
      report_failure(monitor_, error);
    }
    const bool had_recovered = monitor_.progress() > progress || Clock::now() - started > 1min;
    failures = had_recovered ? 1 : std::min(failures + 1, 64);
  } while (!stop_.wait_until(Clock::now() + backoff_.after(failures)));
}

void Runner::serve() {
  const auto connection = duty_.connect();
  // A failover can lose the registration, and then no event may be skipped.
  const auto shards = enroll(pipeline_, *connection, sql::Start::oldest);
  retention::store_wish(*connection, pipeline_.name, pipeline_.retention, retention::Overwrite::no);
  if (shards == 1) {
    only_seat_.lead(*connection, stop_);
  } else {
    Balancer(duty_, shards).run(*connection, stop_);
  }
}

}  // namespace outferry

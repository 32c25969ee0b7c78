#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/table.hpp"
#include "operations/conditions.hpp"
#include "operations/reports.hpp"
#include "operations/scheduled.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

const Setting max_age_flag{
    "max_age", "TIME", "Exit with 1 if a pending, retrying or due event is older, or a pipeline is broken"};

const Setting max_dead_flag{"max_dead", "N", "Exit with 1 if a pipeline has more dead events"};

std::string leader_of(const operations::PipelineStatus& status) {
  if (status.shard_leaders.size() <= 1) return status.leader.value_or("-");
  const auto led =
      std::ranges::count_if(status.shard_leaders, [](const auto& leader) { return leader.has_value(); });
  return fmt::format("{} of {} shards led{}", led, status.shard_leaders.size(),
                     status.leader ? " by " + *status.leader : "");
}

void add_slot_columns(std::vector<std::vector<std::string>>& rows,
                      const std::vector<operations::PipelineReport>& pipelines) {
  const auto reads_log = [](const auto& pipeline) { return pipeline.status.slot.has_value(); };
  if (std::ranges::none_of(pipelines, reads_log)) return;
  const auto size = [](std::optional<std::int64_t> bytes) {
    return bytes ? fmt::format("{:.1f}MB", static_cast<double>(*bytes) / (1 << 20)) : "-";
  };
  auto row = rows.begin();
  row->insert(row->end() - 1, {"SLOT LAG", "RETAINED WAL"});
  for (const auto& pipeline : pipelines) {
    const auto& slot = pipeline.status.slot;
    ++row;
    row->insert(row->end() - 1,
                {slot ? size(slot->lag_bytes) : "-", slot ? size(slot->retained_bytes) : "-"});
  }
}

std::string pending_of(const operations::PipelineReport& pipeline) {
  const Backlog& pending = pipeline.status.pending;
  return pipeline.is_broken() ? "?" : (pending.is_estimate ? "~" : "") + std::to_string(pending.events);
}

void print_conditions(const operations::PipelineReport& pipeline) {
  for (const auto& condition : operations::find_conditions(pipeline))
    fmt::print("{}: {}. Next: {}\n", printable(pipeline.name), condition.message, condition.command);
}

void print_remarks(const operations::PipelineReport& pipeline) {
  const auto remark = [&](std::string_view text) {
    if (!text.empty()) fmt::print("{}: {}\n", printable(pipeline.name), printable(text, 10'000));
  };
  remark(pipeline.defect);
  remark(pipeline.status.problem);
  remark(operations::describe_schedule(pipeline.status.scheduled));
  if (const auto& sink = pipeline.sink; sink.changed_at) {
    remark(fmt::format("the sink changed from {} to {} at {}", sink.previous, sink.current,
                       rfc3339(*sink.changed_at)));
  }
}

void print_status(const std::vector<operations::PipelineReport>& pipelines) {
  if (pipelines.empty()) {
    fmt::print("No pipeline exists yet; the first `outferry run` creates one.\n");
    return;
  }
  std::vector<std::vector<std::string>> rows{
      {"PIPELINE", "STATE", "PENDING", "OLDEST", "RETRYING", "HELD", "DEAD", "PUBLISHED", "LEADER"}};
  for (const auto& pipeline : pipelines) {
    const auto& status = pipeline.status;
    rows.push_back({pipeline.name, pipeline.state(), pending_of(pipeline),
                    status.pending.events > 0 ? format_duration(status.oldest_pending) : "-",
                    std::to_string(status.retrying), std::to_string(status.held), std::to_string(status.dead),
                    std::to_string(status.published), leader_of(status)});
  }
  add_slot_columns(rows, pipelines);
  print_table(std::move(rows));
  std::ranges::for_each(pipelines, print_conditions);
  std::ranges::for_each(pipelines, print_remarks);
}

void require_younger_than(Duration max_age, const std::vector<operations::PipelineReport>& pipelines) {
  if (pipelines.empty()) throw Error("no pipeline exists, so nothing is delivered; start `outferry run`");
  std::vector<std::string> late;
  for (const auto& pipeline : pipelines) {
    const Duration age = std::max({pipeline.status.oldest_pending, pipeline.status.oldest_retrying,
                                   pipeline.status.scheduled.value_or(ScheduleTotals{}).overdue});
    if (age > max_age) late.push_back(fmt::format("{} in pipeline {}", format_duration(age), pipeline.name));
  }
  if (!late.empty()) {
    throw Error("events have waited longer than {}: {}", format_duration(max_age), fmt::join(late, ", "));
  }
  for (const auto& pipeline : pipelines) {
    if (pipeline.is_broken()) throw Error("pipeline {} is broken: {}", pipeline.name, pipeline.defect);
  }
  for (const auto& pipeline : pipelines) {
    if (!pipeline.status.slot || !pipeline.status.slot->backlog_misses_log) continue;
    throw ConfigError(
        "--max-age cannot see the events of pipeline {}, which wait in the log; use its relay's /readyz or "
        "metrics",
        pipeline.name);
  }
}

void require_few_dead(std::int64_t max_dead, const std::vector<operations::PipelineReport>& pipelines) {
  std::vector<std::string> over;
  for (const auto& pipeline : pipelines) {
    if (pipeline.status.dead > max_dead)
      over.push_back(fmt::format("{} in pipeline {}", pipeline.status.dead, printable(pipeline.name)));
  }
  if (!over.empty())
    throw Error("more than {} events are dead: {}; see `outferry dead summary`", max_dead,
                fmt::join(over, ", "));
}

// A pipeline is reported as broken if its database does not answer, or does not have it.
operations::Overview report_configured(ConfiguredDatabases& databases, const ConnectOptions& connect) {
  const auto& targets = databases.targets();
  std::vector<operations::Overview> found(targets.size());
  databases.for_each([&](std::size_t index) {
    found[index] = operations::report_pipelines(*targets[index].database, connect);
  });
  operations::Overview all;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const auto& reports = found[index].pipelines;
    const auto& error = targets[index].error;
    for (const auto& pipeline : targets[index].pipelines) {
      const auto report = std::ranges::find(reports, pipeline->name, &operations::PipelineReport::name);
      all.pipelines.push_back(
          report != reports.end()
              ? *report
              : operations::PipelineReport{.name = pipeline->name,
                                           .defect = error.empty() ? "no relay has started it yet" : error});
    }
    if (found[index].why_sinks_are_unknown) all.why_sinks_are_unknown = found[index].why_sinks_are_unknown;
  }
  return all;
}

template <bool OfEveryDatabase>
ExitStatus status(const Invocation& invocation) {
  Options options = invocation.options();
  const auto max_age = options.duration(max_age_flag, Duration(0), std::chrono::days(3650));
  const auto max_dead = options.integer(max_dead_flag, 0, Backlog::exact_up_to - 1);
  const ConnectOptions connect{.timeout = timeout_flag.take(options)};
  auto databases = OfEveryDatabase ? ConfiguredDatabases::take(invocation) : std::nullopt;
  const auto [pipelines, why_sinks_are_unknown] =
      databases ? report_configured(*databases, connect)
                : operations::report_pipelines(*take_one_database(invocation, options), connect);
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::pipelines_json(pipelines));
  } else {
    print_status(pipelines);
    if (why_sinks_are_unknown) fmt::print(stderr, "Note: {}\n", *why_sinks_are_unknown);
  }
  std::fflush(stdout);
  if (databases) databases->require_success();
  if (max_dead) require_few_dead(*max_dead, pipelines);
  if (max_age) require_younger_than(*max_age, pipelines);
  return done;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .help = "Show each pipeline's leader, backlog and parked events",
          .flags = {db_flag, all_databases_flag, json_flag, max_age_flag, max_dead_flag, timeout_flag},
          .run = status<true>};
}

// Lists what the database holds, so it also shows a pipeline that the config file no longer has.
Command pipeline_list_command() {
  return {"pipeline",
          "list",
          "List the pipelines",
          {db_flag, one_database_flag, json_flag, timeout_flag},
          status<false>};
}

}  // namespace outferry::cli

#include <algorithm>
#include <functional>
#include <thread>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/progress_bar.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/schema.hpp"
#include "retention/own_table.hpp"
#include "retention/policy.hpp"
#include "retention/pruner.hpp"
#include "retention/stored_events.hpp"
#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;
using retention::Archive;

constexpr auto patience = 1min;

// Leaving the flag out must not lose what a pipeline was told to archive.
Archive choose_archive(const std::optional<Archive>& given, const retention::Policy& policy) {
  if (given || policy.archives.empty()) return given.value_or(Archive{});
  throw ConfigError(
      "a pipeline archives pruned events, so say where these go: --archive {}, or --archive none",
      policy.archives.front().place);
}

bool show_progress(std::int64_t removed) {
  if (ProgressBar::is_visible()) fmt::print(stderr, "{} events\033[K\r", removed);
  return true;
}

// Repeats a pass that had to yield.
retention::PruneReport prune_all(const std::function<retention::PruneReport()>& run_pass) {
  retention::PruneReport total;
  for (Instant deadline = Clock::now() + patience; Clock::now() < deadline;
       std::this_thread::sleep_for(50ms)) {
    auto pass = run_pass();
    if (pass.removed > 0) deadline = Clock::now() + patience;
    pass.removed += total.removed;
    pass.dropped_partitions += total.dropped_partitions;
    total = std::move(pass);
    if (total.is_complete) return total;
  }
  throw Error("pruned {} events, and then another outferry kept the work to itself; try again",
              total.removed);
}

std::vector<sql::StoredPipeline> readers_of_own_tables(const Database& database,
                                                       sql::Connection& connection) {
  auto pipelines = sql::inspect_pipelines(database, connection);
  std::erase_if(pipelines, [](const auto& pipeline) {
    return !pipeline.source || retention::is_managed(*pipeline.source);
  });
  return pipelines;
}

std::string table_of(const sql::StoredPipeline& pipeline) { return pipeline.source->settings().at("table"); }

// The mapping, which says what a published row is, comes from the table's pipeline.
retention::PruneReport prune_own_table(const Database& database, sql::Connection& connection,
                                       const std::string& table, const retention::PruneRequest& request) {
  const auto pipelines = readers_of_own_tables(database, connection);
  const auto reader = std::ranges::find(pipelines, table, table_of);
  if (reader == pipelines.end()) {
    std::string others;
    for (const auto& pipeline : pipelines)
      others += (others.empty() ? "; pipelines read: " : ", ") + table_of(pipeline);
    throw ConfigError("no pipeline reads table {}, so nothing says which of its rows may go{}",
                      printable(table), others);
  }
  return prune_all([&] {
    std::string resume_at;
    return retention::OwnTablePruner(database, connection, reader->name, *reader->source)
        .run(request, resume_at);
  });
}

void print_report(const retention::PruneReport& report, const retention::PruneRequest& request) {
  if (ProgressBar::is_visible()) fmt::print(stderr, "\033[K");
  fmt::print("{} {} events created before {}", request.dry_run ? "Would prune" : "Pruned", report.removed,
             rfc3339(request.cutoff));
  if (!request.archive.is_none()) fmt::print(", archived first to {}", request.archive.describe());
  if (report.dropped_partitions > 0) fmt::print(", dropping {} partitions", report.dropped_partitions);
  fmt::print(".\n");
  for (const auto& [owner, events] : report.held) fmt::print("{} are held back by {}.\n", events, owner);
  if (report.awaiting_partition > 0) {
    fmt::print("{} stay until their whole partition can be dropped.\n", report.awaiting_partition);
  }
  for (const auto& name : report.busy_partitions) fmt::print("Partition {} is in use; try again.\n", name);
}

ExitStatus prune(const Invocation& invocation) {
  Options options = invocation.options();
  const auto database = take_database(options);
  const auto archive = Archive::take_target(options);
  if (!take_moment(options, "older_than", wall_time())) {
    throw ConfigError("say which events may go, as in --older-than 7d");
  }
  const auto connection = sql::connect_current(*database, {.timeout = 1min});
  const Timestamp now = sql::server_time(*connection);
  const Timestamp cutoff = *take_moment(options, "older_than", now);
  if (cutoff > now) options.refuse("older_than", "lies in the future");

  retention::PruneRequest request{.cutoff = cutoff,
                                  .dry_run = options.boolean("dry_run").value_or(false),
                                  .thorough = true,
                                  .should_go_on = show_progress};
  if (const auto table = options.text("table")) {
    retention::refuse_archive_of_own_table(archive.value_or(Archive{}));
    print_report(prune_own_table(*database, *connection, *table, request), request);
    return done;
  }

  const auto policy = retention::Policy::read(*database, *connection);
  if (policy.pipelines.empty()) {
    if (const auto others = readers_of_own_tables(*database, *connection); !others.empty()) {
      throw ConfigError("a table of your own is pruned only when it is named, as in --table {}",
                        table_of(others.front()));
    }
    fmt::print("Pruned 0 events: no pipeline reads the outbox yet, and the first will need them all.\n");
    return done;
  }
  request.archive = choose_archive(archive, policy);
  if (!request.dry_run) request.archive.prepare();
  const auto run_pass = [&] {
    const retention::Holds holds(*database, *connection);
    return retention::Pruner(retention::require_event_table(*database), *connection, holds, request).run();
  };
  print_report(prune_all(run_pass), request);
  return done;
}

}  // namespace

Command prune_command() {
  return {
      .name = "prune",
      .help = "Remove old events that every pipeline has delivered",
      .flags = {db_flag,
                {"older_than", "TIME", "An age such as 7d, a date, or an RFC 3339 time",
                 Flag::Kind::argument},
                {"archive", "FOLDER|table|none", "Keep them first in gzip JSON Lines files, or in a table"},
                {"table", "NAME", "Prune the published rows of this table of your own", Flag::Kind::argument},
                dry_run_flag},
      .run = prune};
}

}  // namespace outferry::cli

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/progress_bar.hpp"
#include "operations/prune.hpp"
#include "support/moment.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

const Setting cutoff_flag{"older_than", "TIME", "An age such as 7d, a date, or an RFC 3339 time",
                          Setting::Kind::argument};
const Setting pruned_table_flag{"table", "NAME", "Prune the published rows of this table of your own",
                                Setting::Kind::argument};
const DurationSetting prune_timeout_flag = timeout_setting(std::chrono::minutes(1));

bool show_removed(std::int64_t removed) {
  if (ProgressBar::is_visible()) fmt::print(stderr, "{} events\033[K\r", removed);
  return true;
}

void print_report(const PruneReport& report, const PruneRequest& request) {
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

ExitStatus prune_outbox(const Invocation& invocation) {
  Options options = invocation.options();
  const auto database = take_database(options);
  const auto archive = history::Archive::take_target(options);
  // The flag is read once here, so that a mistake in it is reported without connecting. An age is then
  // counted from the database's clock.
  if (!take_moment(options, cutoff_flag, wall_time()))
    throw ConfigError("say which events may go, as in --older-than 7d");
  const auto session = connect_current(*database, {.timeout = prune_timeout_flag.take(options)});
  const Timestamp now = session->store().now();
  const Timestamp cutoff = *take_moment(options, cutoff_flag, now);
  if (cutoff > now) options.refuse(cutoff_flag, "lies in the future");

  PruneRequest request{.cutoff = cutoff,
                       .archive = archive.value_or(history::Archive{}),
                       .dry_run = is_set(options, dry_run_flag),
                       .thorough = true,
                       .should_go_on = show_removed};
  if (const auto table = options.text(pruned_table_flag)) {
    print_report(operations::prune_user_table(*session, *table, request), request);
  } else if (const auto report =
                 operations::prune_managed_table(*database, *session, request, archive.has_value())) {
    print_report(*report, request);
  } else {
    fmt::print("Pruned 0 events: no pipeline reads the outbox yet, and the first will need them all.\n");
  }
  return done;
}

}  // namespace

Command prune_command() {
  return {
      .name = "prune",
      .help = "Remove old events that every pipeline has delivered",
      .flags = {db_flag, cutoff_flag,
                history::Archive::target_setting("Keep them first in gzip JSON Lines files, or in a table"),
                pruned_table_flag, dry_run_flag, prune_timeout_flag},
      .run = prune_outbox};
}

}  // namespace outferry::cli

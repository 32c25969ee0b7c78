#include <fmt/format.h>

#include <cstdio>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/confirmation.hpp"
#include "cli/listing.hpp"
#include "cli/table.hpp"
#include "databases/outbox_connection.hpp"
#include "operations/reports.hpp"
#include "operations/scheduled.hpp"
#include "operations/selectors.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

const Setting all_scheduled_flag{"all", "", "All scheduled events", Setting::Kind::argument};
const IntegerSetting most_scheduled_flag({"limit", "N", "The most to print", Setting::Kind::argument}, 1000,
                                         {1, 10'000});
const Setting scheduled_after_flag{"after", "PLACE", "Begin here, as the end of the previous page says",
                                   Setting::Kind::argument};

// The scheduled events that a command line names, and the connection on which to find them.
struct ChosenSchedule {
  Options options;
  std::shared_ptr<const Database> database;
  SourceSettings settings = managed_table_settings(*database);
  OutboxConnection outbox{connect_current(*database, {.timeout = timeout_flag.take(options)}), settings};
  Timestamp now = outbox.store().now();
  ScheduleFilter filter;

  explicit ChosenSchedule(const Invocation& invocation)
      : options(invocation.options()),
        database(take_one_database(invocation, options)),
        filter(operations::take_schedule_filter(options, invocation.arguments, now)) {}

  Schedule& schedule(Schedule::Use use) const { return operations::require_schedule(outbox.source(), use); }
};

void print_scheduled(const std::vector<ScheduledEvent>& events, Timestamp now) {
  const auto cell = [](std::string_view text) { return printable(text.empty() ? "-" : text); };
  std::vector<std::vector<std::string>> rows{{"ID", "TOPIC", "TYPE", "KEY", "DUE", "WHEN", "ERROR"}};
  for (const ScheduledEvent& event : events) {
    const Timestamp due = event.place.due_at;
    rows.push_back({cell(event.id), cell(event.topic), cell(event.type), cell(event.key.value_or("")),
                    rfc3339(due),
                    due > now ? "in " + format_duration(due - now) : format_duration(now - due) + " ago",
                    event.last_error.empty() ? "-" : event.last_error});
  }
  print_table(std::move(rows));
}

ExitStatus list_schedule(const Invocation& invocation) {
  ChosenSchedule chosen(invocation);
  Options& options = chosen.options;
  const auto page =
      operations::list_scheduled(chosen.schedule(Schedule::Use::list), chosen.filter,
                                 options.text(scheduled_after_flag), most_scheduled_flag.take(options));
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::schedule_page_json(page));
  } else if (page.events.empty()) {
    report_no_match(chosen.filter.events);
  } else {
    print_scheduled(page.events, chosen.now);
    std::fflush(stdout);
    if (page.next) report_next_page(*page.next);
  }
  return done;
}

ExitStatus cancel_scheduled(const Invocation& invocation) {
  ChosenSchedule chosen(invocation);
  Options& options = chosen.options;
  Store& store = chosen.outbox.store();
  operations::require_clear_choice(chosen.filter, is_set(options, all_scheduled_flag));
  const auto actor = take_actor(options);
  if (report_repeat(options, store, actor, operations::unschedule_action)) return done;
  if (const auto id =
          operations::find_unscheduled_id(chosen.schedule(Schedule::Use::cancel), chosen.filter)) {
    throw Error("no scheduled event has the id {}; it may have fallen due, and nothing was cancelled",
                printable(*id));
  }

  const auto plan =
      operations::plan_unscheduling(store, chosen.outbox.source(), chosen.settings, chosen.filter);
  const auto what = operations::counted(plan.events(), "event");
  std::optional<operations::ActionResult> result;
  if (!is_set(options, dry_run_flag)) {
    result.emplace();
    if (plan.events() > 0) {
      confirm(options, fmt::format("Cancel {} for good ({})?", what, plan.selection), Unattended::goes_ahead);
      result = carry_out_noting(chosen.outbox.session(), actor, plan);
    }
  }

  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::action_json(plan, result));
  } else if (!result) {
    fmt::print("Would cancel {}: {}.\n", what, plan.selection);
  } else {
    fmt::print("Cancelled {}.\n", operations::counted(result->events, "event"));
  }
  std::fflush(stdout);
  if (const auto hint = operations::explain_no_match(chosen.filter.events);
      plan.events() == 0 && !hint.empty())
    fmt::print(stderr, "{}\n", hint);
  if (result && result->events < plan.events()) {
    throw Error("{} of the {} fell due, or were cancelled by another, before this could cancel them",
                plan.events() - result->events, what);
  }
  return done;
}

}  // namespace

std::vector<Command> scheduled_commands() {
  const auto choosing = concatenate(
      {{db_flag, one_database_flag}, operations::scheduled_selectors(), {json_flag, timeout_flag}});
  return {{"scheduled", "list", "List the events that wait for their time, soonest first",
           concatenate({choosing, {most_scheduled_flag, scheduled_after_flag}}), list_schedule, "ID"},
          {"scheduled", "cancel", "Drop scheduled events for good, before they fall due",
           concatenate({choosing, {all_scheduled_flag, dry_run_flag, yes_flag, request_id_flag}}),
           cancel_scheduled, "ID"}};
}

}  // namespace outferry::cli

#include <cstdio>
#include <utility>

#include "cli/chosen_events.hpp"
#include "cli/command.hpp"
#include "cli/confirmation.hpp"
#include "cli/dead_summary.hpp"
#include "cli/listing.hpp"
#include "cli/table.hpp"
#include "operations/parked.hpp"
#include "operations/reports.hpp"
#include "operations/selectors.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

constexpr std::size_t max_payload_bytes = Repairs::max_payload_bytes;

const Setting all_flag{"all", "", "All dead events", Setting::Kind::argument};
const Setting payload_flag{"payload", "FILE", "Replace the payload of the one event named",
                           Setting::Kind::argument};

void print_json(ChosenEvents& events, Content content) {
  const char* separator = "";
  fmt::print(R"({{"total":{},"events":[)", events.store().parked().count(events.shown()));
  const auto next = events.visit(content, [&](const ParkedEvent& event) {
    fmt::print("{}{}", std::exchange(separator, ","), operations::parked_event_json(event, content));
  });
  if (content == Content::include) {
    separator = "";
    fmt::print(R"(],"repairs":[)");
    events.visit_repairs([&](const Repair& repair) {
      fmt::print("{}{}", std::exchange(separator, ","), operations::repair_json(repair));
    });
  }
  std::string cursor;
  if (next) append_json_string(cursor, next->text());
  fmt::print("],\"next\":{}}}\n", next ? cursor : "null");
}

ExitStatus list_events(const Invocation& invocation) {
  ChosenEvents events(invocation);
  if (is_set(events.options, json_flag)) {
    print_json(events, Content::omit);
    return done;
  }
  std::vector<std::vector<std::string>> rows{
      {"PIPELINE", "ID", "TOPIC", "TYPE", "KEY", "AGE", "ATTEMPTS", "HELD", "REF", "ERROR"}};
  const auto next = events.visit(Content::omit, [&](const ParkedEvent& event) {
    const Record& record = event.record;
    const auto cell = [](std::string_view text) { return printable(text.empty() ? "-" : text); };
    rows.push_back(
        {event.ref.pipeline, cell(record.id), cell(record.topic), cell(record.type),
         cell(record.key.value_or("")), format_duration(wall_time() - record.created_at),
         std::to_string(event.attempts), std::to_string(event.held_behind), event.ref.text(),
         event.intent.empty() ? std::string(event.last_error) : fmt::format("({} queued)", event.intent)});
  });
  if (rows.size() == 1) report_no_match(events.filter.events);
  if (rows.size() > 1) print_table(std::move(rows));
  std::fflush(stdout);
  if (next) report_next_page(next->text());
  return done;
}

void print_field(std::string_view name, std::string_view value) {
  fmt::print("{:14}{}\n", name, printable(value, 64 << 10));
}

void print_event(const ParkedEvent& event) {
  const Record& record = event.record;
  const auto line = [](std::string_view name, std::string_view value) {
    if (!value.empty()) print_field(name, value);
  };
  line("id", record.id);
  line("pipeline", event.ref.pipeline);
  line("ref", event.ref.text());
  line("state", event.state);
  line("queued", event.intent);
  line("attempts", std::to_string(event.attempts));
  line("last error", event.last_error);
  line("held behind", std::to_string(event.held_behind));
  line("topic", record.topic);
  line("key", record.key.value_or(""));
  line("type", record.type);
  line("content type", record.content_type);
  line("created", rfc3339(record.created_at));
  if (record.resend > 0) line("sent again", rfc3339(Timestamp(Duration(record.resend))));
  line("headers", record.headers);
  line("payload",
       record.oversize > 0 ? "(too large; it is still in the outbox table)" : record.payload.value_or(""));
  fmt::print("\n");
}

void print_repair(const Repair& repair) {
  const auto line = [](std::string_view name, std::string_view value) { print_field(name, trim(value)); };
  line("repair of", repair.id);
  line("pipeline", repair.pipeline);
  line("dead because", repair.error);
  line("requested", rfc3339(repair.requested_at));
  line("applied", repair.applied_at ? rfc3339(*repair.applied_at) : "no");
  if (repair.old_payload) line("old payload", *repair.old_payload);
  line("new payload", repair.new_payload);
  fmt::print("\n");
}

ExitStatus show_events(const Invocation& invocation) {
  ChosenEvents events(invocation);
  operations::actionable(events.filter, is_set(events.options, all_flag));
  std::vector<std::string> repaired;
  events.visit_repairs([&](const Repair& repair) { repaired.emplace_back(repair.id); });
  events.require_every_id(events.shown(), repaired);
  if (is_set(events.options, json_flag)) {
    print_json(events, Content::include);
  } else {
    const auto next = events.visit(Content::include, print_event);
    events.visit_repairs(print_repair);
    if (next) report_next_page(next->text());
  }
  return done;
}

// Refuses an unclear choice of events before any connection is made. A choice with --since or --until is
// checked only later, since those need the database's clock.
void check_choice(const Invocation& invocation) {
  Options options = invocation.options();
  if (options.has("since") || options.has("until")) return;
  operations::actionable(operations::take_parked_filter(options, invocation.arguments, {}),
                         is_set(options, all_flag));
}

template <Intent::Action Action>
ExitStatus act_on_events(const Invocation& invocation) {
  constexpr bool retries = Action == Intent::Action::retry;
  check_choice(invocation);
  ChosenEvents events(invocation);
  Options& options = events.options;
  const auto filter = operations::actionable(events.filter, is_set(options, all_flag));
  const auto path = options.text(payload_flag);
  const auto actor = take_actor(options);
  if (report_repeat(options, events.store(), actor, path ? "repair" : retries ? "retry" : "discard"))
    return done;
  events.require_every_id(filter);
  const auto plan =
      path ? operations::plan_repair(events.store(), filter, read_file(*path, max_payload_bytes), *path)
           : operations::plan_intents(events.store(), filter, Action);
  const auto too_late = retries ? operations::count_discarding(events.store(), filter) : 0;
  const auto what = plan.describe_events() + (path ? " with the new payload" : "");

  std::optional<operations::ActionResult> result;
  if (!is_set(options, dry_run_flag)) {
    if (plan.events() > 0)
      confirm(options,
              retries ? fmt::format("Retry {}?", what)
                      : fmt::format("Discard {} for good, and send those held behind?", what),
              Unattended::goes_ahead);
    result = plan.events() > 0 ? carry_out_noting(*events.session, actor, plan) : operations::ActionResult{};
  }
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::action_json(plan, result));
  } else if (!result) {
    fmt::print("Would {} {}: {}.\n", retries ? "retry" : "discard", what, plan.selection);
  } else {
    const auto taken =
        result->events == plan.events() ? what : fmt::format("{} of the {}", result->events, what);
    fmt::print("Queued {} of {}, for the pipeline's relay to apply.\n", retries ? "a retry" : "the discard",
               taken);
  }
  if (const auto hint = operations::explain_no_match(filter.events); plan.events() == 0 && !hint.empty())
    fmt::print(stderr, "{}\n", hint);
  if (too_late > 0 && result)
    throw Error("{} could not be retried: a discard was queued first, and is final", too_late);
  return done;
}

}  // namespace

std::vector<Command> dead_commands() {
  const auto choosing = dead_flags(one_database_flag);
  const auto viewing = concatenate({choosing, {all_flag, state_flag, most_listed_flag, page_after_flag}});
  const auto acting =
      concatenate({choosing, {all_flag, state_flag, dry_run_flag, yes_flag, request_id_flag}});
  return {dead_summary_command(),
          {"dead", "list", "List dead events with their errors", viewing, list_events, "ID"},
          {"dead", "show", "Print parked events in full", viewing, show_events, "ID"},
          {"dead", "retry", "Send dead events again, then those held behind them",
           concatenate({acting, {payload_flag}}), act_on_events<Intent::Action::retry>, "ID"},
          {"dead", "discard", "Drop dead events for good, and send those held behind them", acting,
           act_on_events<Intent::Action::discard>, "ID"}};
}

}  // namespace outferry::cli

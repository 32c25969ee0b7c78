#include <algorithm>
#include <span>

#include <mutex>
#include <set>
#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/confirmation.hpp"
#include "cli/listing.hpp"
#include "cli/table.hpp"
#include "operations/parked.hpp"
#include "operations/reports.hpp"
#include "operations/selectors.hpp"
#include "operations/summary.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

constexpr std::size_t max_payload_bytes = Repairs::max_payload_bytes;

const Setting only_pipeline_flag{"pipeline", "NAME,...", "Only these pipelines' events",
                                 Setting::Kind::patterns};
const Setting all_flag{"all", "", "All dead events", Setting::Kind::argument};
const ChoiceSetting state_flag({"state", "retrying|held|dead", "Which parked events",
                                Setting::Kind::argument},
                               ParkedState::dead);
const IntegerSetting most_listed_flag({"limit", "N", "The most to print", Setting::Kind::argument}, 1000,
                                      {1, 1'000'000});
const Setting summary_state_flag{"state", state_flag.value, "Only these parked events",
                                 Setting::Kind::argument};
const IntegerSetting most_groups_flag({"limit", "N", "The most groups to print", Setting::Kind::argument}, 50,
                                      {1, operations::Summary::max_groups});
const Setting page_after_flag{"after", "REF", "Begin after this event, as the end of the previous page says",
                              Setting::Kind::argument};
const Setting payload_flag{"payload", "FILE", "Replace the payload of the one event named",
                           Setting::Kind::argument};

ParkedFilter take_filter(Options& options, const Invocation& invocation, Timestamp now) {
  ParkedFilter filter = operations::take_parked_filter(options, invocation.arguments, now);
  filter.pipelines = options.list(only_pipeline_flag);
  if (options.has(only_pipeline_flag) && filter.pipelines.empty())
    options.refuse(only_pipeline_flag, "is empty");
  if (options.has(state_flag)) filter.states = {state_flag.take(options)};
  return filter;
}

// The parked events that a command line names, and the connection on which to find them.
struct ChosenEvents {
  Options options;
  std::unique_ptr<Database> database;
  std::unique_ptr<Session> session;
  ParkedFilter filter;  // has states only if they were given

  explicit ChosenEvents(const Invocation& invocation) : options(invocation.options()) {
    database = take_database(options);
    session = connect_current(*database, {.timeout = timeout_flag.take(options)});
    filter = take_filter(options, invocation, store().now());
    for (const auto& name : filter.pipelines) require_pipeline(store().pipelines(), name);
  }

  Store& store() const { return session->store(); }

  // An event that is named is shown in any state, and others only if they are dead, unless a state is given.
  ParkedFilter shown() const {
    ParkedFilter narrowed = filter;
    if (filter.states.empty() && !filter.names_events()) narrowed.states = {ParkedState::dead};
    return narrowed;
  }

  // Returns where the next page begins.
  std::optional<ParkedRef> visit(Content content, const std::function<void(const ParkedEvent&)>& use) {
    ParkedPage page{most_listed_flag.take(options)};
    if (const auto after = options.text(page_after_flag)) {
      page.after = ParkedRef::parse(*after);
      if (!page.after) options.refuse(page_after_flag, "must be an event's ref, such as default/0/17");
    }
    return store().parked().visit(shown(), content, page, use);
  }

  void visit_repairs(const std::function<void(const Repair&)>& use) {
    store().repairs().visit(shown(), most_listed_flag.take(options), use);
  }

  void require_every_id(const ParkedFilter& named, const std::vector<std::string>& excused = {}) const {
    if (const auto missing = operations::find_missing(store(), named, excused)) {
      throw Error("no dead or retrying event has the {}; `outferry dead list` shows them", *missing);
    }
  }
};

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

void print_group(const operations::ErrorGroup& group) {
  const auto second = [](Timestamp time) { return rfc3339(time).substr(0, 19) + 'Z'; };
  fmt::print("{} {}  pipeline {}  topic {}  type {}\n", group.events, group.state, printable(group.pipeline),
             printable(group.topic, 1000), group.type.empty() ? "-" : printable(group.type, 1000));
  if (!group.error.empty()) fmt::print("  error    {}\n", printable(group.error, 2000));
  fmt::print("  created  {} to {}\n", second(group.first_created_at), second(group.last_created_at));
  fmt::print("  example  {}{}\n", printable(group.example_id),
             group.example_error == group.error ? "" : ": " + printable(group.example_error, 2000));
  fmt::print("  group    {}\n\n", group.id);
}

void print_summary(const operations::Summary& summary, const ParkedFilter& filter, Options& options) {
  const auto limit = static_cast<std::size_t>(most_groups_flag.take(options));
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::summary_json(summary, limit));
    return;
  }
  if (summary.groups.empty()) {
    report_no_match(filter.events);
    return;
  }
  std::ranges::for_each(std::span(summary.groups).first(std::min(limit, summary.groups.size())), print_group);
  if (summary.groups.size() > limit)
    fmt::print("{} more groups; raise --limit to see them.\n", summary.groups.size() - limit);
  if (summary.ungrouped > 0)
    fmt::print("{} more events are in further groups; narrow the summary with --topic, --type or --error.\n",
               summary.ungrouped);
  const operations::ErrorGroup& worst = summary.groups.front();
  fmt::print("Next: outferry dead list --pipeline {} --group {}{}\n", printable(worst.pipeline), worst.id,
             worst.state == "dead" ? "" : " --state " + worst.state);
  if (worst.state == "dead")
    fmt::print("Once the cause is mended: outferry dead retry --pipeline {} --group {}\n",
               printable(worst.pipeline), worst.id);
}

// --pipeline may name pipelines, or blocks that have tenants.
ExitStatus summarize_configured(ConfiguredDatabases& databases, const Invocation& invocation) {
  Options options = invocation.options();
  const ParkedFilter as_typed = take_filter(options, invocation, wall_time());
  const Duration timeout = timeout_flag.take(options);
  const auto& targets = databases.targets();
  std::vector<std::vector<std::string>> chosen(targets.size());
  std::set<std::string> unknown(as_typed.pipelines.begin(), as_typed.pipelines.end());
  for (std::size_t index = 0; index < targets.size(); ++index) {
    for (const auto& pipeline : targets[index].pipelines) {
      const auto is_named = [&](const std::string& name) {
        return name == pipeline->name || (pipeline->tenant && name == pipeline->tenant->block);
      };
      std::erase_if(unknown, is_named);
      if (as_typed.pipelines.empty() || std::ranges::any_of(as_typed.pipelines, is_named))
        chosen[index].push_back(pipeline->name);
    }
  }
  for (const auto& name : unknown) throw ConfigError("the config has no pipeline \"{}\"", printable(name));

  std::mutex mutex;
  operations::Summary all;
  databases.for_each([&](std::size_t index) {
    if (chosen[index].empty()) return;
    const auto session = connect_current(*targets[index].database, {.timeout = timeout});
    Options own = invocation.options();
    ParkedFilter filter = take_filter(own, invocation, session->store().now());
    filter.pipelines = chosen[index];
    auto summary = operations::summarize_parked(session->store(), filter);
    const std::lock_guard lock(mutex);
    all.add(std::move(summary));
  });
  print_summary(all, as_typed, options);
  databases.require_success();
  return done;
}

ExitStatus summarize_events(const Invocation& invocation) {
  if (auto databases = ConfiguredDatabases::take(invocation))
    return summarize_configured(*databases, invocation);
  ChosenEvents events(invocation);
  print_summary(operations::summarize_parked(events.store(), events.filter), events.filter, events.options);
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

// Refuses an unclear choice without a connection, unless it has times, which need the database's clock.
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
  const auto choosing =
      concatenate({{db_flag, only_pipeline_flag}, operations::parked_selectors(), {json_flag, timeout_flag}});
  const auto viewing = concatenate({choosing, {all_flag, state_flag, most_listed_flag, page_after_flag}});
  const auto acting =
      concatenate({choosing, {all_flag, state_flag, dry_run_flag, yes_flag, request_id_flag}});
  return {
      {"dead", "summary", "Count parked events by topic, type and error",
       concatenate({choosing, {all_databases_flag, summary_state_flag, most_groups_flag}}), summarize_events},
      {"dead", "list", "List dead events with their errors", viewing, list_events, "ID"},
      {"dead", "show", "Print parked events in full", viewing, show_events, "ID"},
      {"dead", "retry", "Send dead events again, then those held behind them",
       concatenate({acting, {payload_flag}}), act_on_events<Intent::Action::retry>, "ID"},
      {"dead", "discard", "Drop dead events for good, and send those held behind them", acting,
       act_on_events<Intent::Action::discard>, "ID"}};
}

}  // namespace outferry::cli

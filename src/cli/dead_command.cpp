#include <algorithm>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/table.hpp"
#include "operations/parked.hpp"
#include "operations/reports.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

constexpr std::size_t max_payload_bytes = Repairs::max_payload_bytes;

const Setting only_pipeline_flag{"pipeline", "NAME", "Only this pipeline's events"};
const Setting dead_key_flag{"key", "KEY", "The dead events of this key", Setting::Kind::argument};
const Setting all_flag{"all", "", "All dead events", Setting::Kind::argument};
const ChoiceSetting state_flag({"state", "retrying|held|dead", "Which parked events",
                                Setting::Kind::argument},
                               ParkedState::dead);
const IntegerSetting most_listed_flag({"limit", "N", "The most to print", Setting::Kind::argument}, 1000,
                                      {1, 1'000'000});
const Setting payload_flag{"payload", "FILE", "Replace the payload of the one event named",
                           Setting::Kind::argument};

// The parked events that a command line names, and the connection on which to find them.
struct ChosenEvents {
  Options options;
  operations::ParkedChoice choice;
  ParkedFilter shown;  // what `list` and `show` print
  std::unique_ptr<Database> database;
  std::unique_ptr<Session> session;

  ChosenEvents(const Invocation& invocation, bool needs_choice)
      : options(invocation.options()),
        choice{options.text(only_pipeline_flag), invocation.arguments, options.text(dead_key_flag),
               is_set(options, all_flag)},
        shown{choice.pipeline, {}, choice.ids, choice.key} {
    if (choice.ways() > 1 || (needs_choice && choice.ways() == 0)) {
      throw ConfigError("choose the events in one way: by ids, by --key or with --all");
    }
    if (choice.ids.size() > max_ids) throw ConfigError("give at most {} ids at a time", max_ids);
    // An id shows its event in any state, unless a state is given.
    if (choice.ids.empty() || options.has(state_flag)) shown.states = {state_flag.take(options)};
    database = take_database(options);
    session = connect_current(*database, {.timeout = timeout_flag.take(options)});
    if (choice.pipeline) require_pipeline(store().pipelines(), *choice.pipeline);
  }

  Store& store() const { return session->store(); }

  void visit(Content content, const std::function<void(const ParkedEvent&)>& use) {
    store().parked().visit(shown, content, most_listed_flag.take(options), use);
  }

  void visit_repairs(const std::function<void(const Repair&)>& use) {
    store().repairs().visit(shown, most_listed_flag.take(options), use);
  }

  void require_every_id(const ParkedFilter& filter, const std::vector<std::string>& excused = {}) const {
    if (const auto id = operations::find_missing_id(store(), filter, excused)) {
      throw Error("no dead or retrying event has the id \"{}\"; `outferry dead list` shows them",
                  printable(*id));
    }
  }
};

void print_json(ChosenEvents& events, Content content) {
  const char* separator = "";
  fmt::print(R"({{"total":{},"events":[)", events.store().parked().count(events.shown));
  events.visit(content, [&](const ParkedEvent& event) {
    fmt::print("{}{}", std::exchange(separator, ","), operations::parked_event_json(event, content));
  });
  if (content == Content::include) {
    separator = "";
    fmt::print(R"(],"repairs":[)");
    events.visit_repairs([&](const Repair& repair) {
      fmt::print("{}{}", std::exchange(separator, ","), operations::repair_json(repair));
    });
  }
  fmt::print("]}}\n");
}

ExitStatus list_events(const Invocation& invocation) {
  ChosenEvents events(invocation, false);
  if (is_set(events.options, json_flag)) {
    print_json(events, Content::omit);
    return done;
  }
  std::vector<std::vector<std::string>> rows{
      {"PIPELINE", "ID", "TOPIC", "KEY", "AGE", "ATTEMPTS", "HELD", "ERROR"}};
  events.visit(Content::omit, [&](const ParkedEvent& event) {
    const Record& record = event.record;
    rows.push_back(
        {std::string(event.pipeline), std::string(record.id), std::string(record.topic),
         std::string(record.key.value_or("-")), format_duration(wall_time() - record.created_at),
         std::to_string(event.attempts), std::to_string(event.held_behind),
         event.intent.empty() ? std::string(event.last_error) : fmt::format("({} queued)", event.intent)});
  });
  const auto unlisted = events.store().parked().count(events.shown) - (std::ssize(rows) - 1);
  if (rows.size() == 1) fmt::print(stderr, "No such events.\n");
  if (rows.size() > 1) print_table(std::move(rows));
  if (unlisted > 0) fmt::print(stderr, "{} more; raise --limit to see them.\n", unlisted);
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
  line("pipeline", event.pipeline);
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
  ChosenEvents events(invocation, true);
  std::vector<std::string> repaired;
  events.visit_repairs([&](const Repair& repair) { repaired.emplace_back(repair.id); });
  events.require_every_id(events.shown, repaired);
  if (is_set(events.options, json_flag)) {
    print_json(events, Content::include);
  } else {
    events.visit(Content::include, print_event);
    events.visit_repairs(print_repair);
  }
  return done;
}

template <Intent::Action Action>
ExitStatus act_on_events(const Invocation& invocation) {
  ChosenEvents events(invocation, true);
  events.require_every_id(events.choice.actionable());
  if (const auto path = events.options.text(payload_flag)) {
    if (events.choice.ids.size() != 1) throw ConfigError("--payload repairs one event; give its id alone");
    operations::queue_repair(events.store(), events.choice, read_file(*path, max_payload_bytes), *path);
    fmt::print("Queued a retry of 1 event with the new payload, for the pipeline's relay to apply.\n");
    return done;
  }
  const auto [queued, too_late] = operations::queue_action(events.store(), events.choice, Action);
  fmt::print("Queued {} of {} event{}, for the pipeline's relay to apply.\n",
             Action == Intent::Action::retry ? "a retry" : "the discard", queued, queued == 1 ? "" : "s");
  if (too_late > 0)
    throw Error("{} could not be retried: a discard was queued first, and is final", too_late);
  return done;
}

}  // namespace

std::vector<Command> dead_commands() {
  const SettingList choosing{db_flag, only_pipeline_flag, dead_key_flag, all_flag, timeout_flag};
  const auto viewing = concatenate({choosing, {state_flag, most_listed_flag, json_flag}});
  return {{"dead", "list", "List dead events with their errors", viewing, list_events, "ID"},
          {"dead", "show", "Print parked events in full", viewing, show_events, "ID"},
          {"dead", "retry", "Send dead events again, then those held behind them",
           concatenate({choosing, {payload_flag}}), act_on_events<Intent::Action::retry>, "ID"},
          {"dead", "discard", "Drop dead events for good, and send those held behind them", choosing,
           act_on_events<Intent::Action::discard>, "ID"}};
}

}  // namespace outferry::cli

#include "cli/dead_summary.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <span>

#include "cli/chosen_events.hpp"
#include "cli/configured_databases.hpp"
#include "cli/listing.hpp"
#include "operations/reports.hpp"
#include "operations/summary.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

const Setting summary_state_flag{"state", state_flag.value, "Only these parked events",
                                 Setting::Kind::argument};
const IntegerSetting most_groups_flag({"limit", "N", "The most groups to print", Setting::Kind::argument}, 50,
                                      {1, operations::Summary::max_groups});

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
    // The filter is taken anew, because --since and --until count from each database's own clock.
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

}  // namespace

Command dead_summary_command() {
  return {"dead", "summary", "Count parked events by topic, type and error",
          concatenate({dead_flags(all_databases_flag), {summary_state_flag, most_groups_flag}}),
          summarize_events};
}

}  // namespace outferry::cli

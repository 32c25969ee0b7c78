#include "config/pipeline.hpp"

#include <algorithm>

#include "retention/policy.hpp"
#include "sinks/common/headers.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// The defaults are those of the core.
constexpr Policy defaults;
// The default max_attempts under `once`, since a run that must end by itself cannot retry for hours.
constexpr std::int64_t attempts_with_once = 10;

const ChoiceSetting start_setting({"start", "oldest|now", "Where a new pipeline begins"}, StartAt::oldest);
const ChoiceSetting ordering_setting({"ordering", "strict|pipelined|none", "Order per key"},
                                     defaults.ordering);
const ChoiceSetting on_dead_setting({"on_dead", "block|skip", "Whether a dead event holds up its key"},
                                    defaults.on_dead);
const Setting dead_letter_setting{"dead_letter_topic", "TOPIC",
                                  "Also send each dead event there, with the cause"};
const DurationSetting retry_for_setting({"retry_for", "TIME",
                                         "How long an event may fail, while others pass, before it is dead"},
                                        *defaults.retry_for, {1ms, 24h * 365});
const Setting max_attempts_setting{
    "max_attempts", "N",
    fmt::format("How many such failures kill it, in place of --retry-for ({} with --once)",
                attempts_with_once)};
const DurationSetting retry_backoff_setting({"retry_backoff", "TIME",
                                             "The first pause after a failure; it doubles"},
                                            defaults.retry_backoff, {1ms, 1h});
const DurationSetting max_retry_backoff_setting({"max_retry_backoff", "TIME",
                                                 "The longest pause between an event's attempts"},
                                                defaults.max_retry_backoff, {1ms, 24h});
const DurationSetting outage_backoff_setting({"outage_backoff", "TIME",
                                              "The longest pause between probes while nothing passes"},
                                             defaults.max_outage_backoff, {1ms, 1h});
const IntegerSetting max_rate_setting({"max_rate", "N", "The most sends a second, or 0 for no cap"},
                                      defaults.max_rate, {0, 100'000'000});
const DurationSetting lease_setting({"lease", "TIME", "How long a silent leader keeps its pipeline"},
                                    defaults.lease, {500ms, 1h});
const Setting shards_setting{"shards", "N",
                             "Split the pipeline by key, for relays to share (as it is; at first 1)"};
const IntegerSetting max_blocked_keys_setting({"max_blocked_keys", "N",
                                               "Stop reading at this many keys with parked events"},
                                              defaults.max_blocked_keys, {1, 100'000'000});
const SizeSetting max_event_bytes_setting({"max_event_bytes", "SIZE", "A larger event is dead unread"},
                                          default_max_event_bytes, {1 << 10, largest_event_bytes});
const IntegerSetting window_events_setting({"window_events", "N",
                                            "The most events read but not yet recorded"},
                                           defaults.window.events, {1, 10'000'000});
const SizeSetting window_bytes_setting({"window_bytes", "SIZE", "The same in bytes"}, defaults.window.bytes,
                                       {1 << 10, 4LL << 30});

constexpr Duration default_idle_after = 2s;
const Setting idle_after_setting{
    "idle_after", "TIME|never",
    "Give up threads and connections after this long with no event (2s for tenants and over 16 pipelines)"};
const Setting sleep_after_setting{"sleep_after", "TIME",
                                  "Disconnect after this long with no event, so that the database can sleep"};
const DurationSetting sleep_for_setting({"sleep_for", "TIME",
                                         "How often a sleeping pipeline looks for events"},
                                        15min, {1s, 24h});

std::optional<IdleSettings> take_idle_settings(Options& options, bool is_default) {
  const auto sleep_after = options.duration(sleep_after_setting, 100ms, 24h * 365);
  if (!sleep_after) refuse_any(options, {sleep_for_setting}, "needs sleep_after");
  const Duration sleep_for = sleep_for_setting.take(options);
  if (lowercase(trim(options.text(idle_after_setting).value_or(""))) == "never") {
    if (sleep_after) options.refuse(sleep_after_setting, "does not go with an idle_after of never");
    return std::nullopt;
  }
  const auto after = options.duration(idle_after_setting, Duration(0), 24h * 365);
  if (!after && !sleep_after && !is_default) return std::nullopt;
  return IdleSettings{after.value_or(default_idle_after), sleep_after, sleep_for};
}

Policy take_policy(Options& options, const SinkTraits& sink, bool once) {
  Policy policy;
  policy.ordering = ordering_setting.take(options);
  if (policy.ordering == Ordering::pipelined && !sink.keeps_order) policy.ordering = Ordering::strict;
  policy.on_dead = on_dead_setting.take(options);
  policy.lease = lease_setting.take(options);
  policy.max_attempts = options.integer(max_attempts_setting, 1, 1'000'000'000);
  policy.retry_for = retry_for_setting.take(options);
  if (policy.max_attempts && !options.has(retry_for_setting)) policy.retry_for.reset();
  if (once && !policy.max_attempts) policy.max_attempts = attempts_with_once;
  policy.retry_backoff = retry_backoff_setting.take(options);
  policy.max_retry_backoff = max_retry_backoff_setting.take(options);
  policy.max_outage_backoff = outage_backoff_setting.take(options);
  policy.max_rate = max_rate_setting.take(options);
  policy.max_blocked_keys = max_blocked_keys_setting.take(options);

  policy.window.events = window_events_setting.take(options);
  policy.window.bytes = window_bytes_setting.take(options);
  policy.batch.events = std::clamp<std::size_t>(policy.window.events / 8, 1, policy.batch.events);
  policy.batch.bytes = std::min(policy.window.bytes / 8, policy.batch.bytes);
  if (policy.ordering == Ordering::strict) policy.runs = sink.runs;
  policy.max_in_flight = sink.max_in_flight;
  policy.max_overdue = sink.max_overdue;
  return policy;
}

// Refuses at start a static header that the sink refuses, which would make every event dead.
void check_static_headers(const Route& route, const SinkTraits& sink, const Options& options) {
  const auto check = [&](const std::string& setting, const Header& header) {
    if (const auto defect = find_header_defect({.headers = {&header, 1}}, sink.header_rules)) {
      options.refuse(setting, "cannot be sent: " + *defect);
    }
    if (route.cloudevents != CloudEventsMode::off &&
        lowercase(header.name).starts_with(sink.cloudevents.prefix)) {
      options.refuse(setting, "poses as a CloudEvents attribute; rename it");
    }
  };
  for (const auto& [name, value] : route.headers) check("headers." + name, {name, value});
  for (const auto& [old, name] : route.renamed_headers) check("rename_headers." + old, {name, ""});
}

// Refuses at start a template or a new name that is illegal in the sink's topics, which would make events
// dead.
void check_topic_names(const Route& route, const Destination& destination, const Options& options) {
  std::string topic;
  for (const auto& [old, name] : route.topic_map) {
    const bool is_filled = !route.topic_template.empty() && route.fill_template(topic, name, "type");
    if (const auto defect = destination.find_topic_defect(is_filled ? topic : name))
      options.refuse("topic_map." + old, "names a topic that the sink refuses: " + *defect);
  }
  if (route.topic_template.empty() || !route.fill_template(topic, "topic", "type")) return;
  if (const auto defect = destination.find_topic_defect(topic)) {
    options.refuse("topic_template", "makes topics that the sink refuses: " + *defect);
  }
}

}  // namespace

SettingList Pipeline::declared_settings() {
  return concatenate(
      {{start_setting},
       Route::declared_settings(),
       {ordering_setting, on_dead_setting, dead_letter_setting, retry_for_setting, max_attempts_setting,
        retry_backoff_setting, max_retry_backoff_setting, outage_backoff_setting, max_rate_setting,
        lease_setting, shards_setting, idle_after_setting, sleep_after_setting, sleep_for_setting},
       retention::declared_settings(),
       {max_blocked_keys_setting, max_event_bytes_setting, window_events_setting, window_bytes_setting}});
}

void Pipeline::take_settings(Options& options, bool once, bool is_one_of_many) {
  source = database->take_source(options);
  route = Route::take(options);
  route.has_framework_headers = source.user_table.has_value();
  check_static_headers(route, destination->traits(), options);
  check_topic_names(route, *destination, options);
  policy = take_policy(options, destination->traits(), once);
  dead_letter_topic = options.text(dead_letter_setting);
  if (dead_letter_topic) {
    if (dead_letter_topic->empty() || !is_utf8(*dead_letter_topic))
      options.refuse(dead_letter_setting, "needs a name, in UTF-8");
    if (const auto defect = destination->find_topic_defect(*dead_letter_topic))
      options.refuse(dead_letter_setting, "is a topic that the sink refuses: " + *defect);
  }
  start = start_setting.take(options);
  max_event_bytes = max_event_bytes_setting.take(options);
  retention = retention::take_settings(options);
  shards = options.integer(shards_setting, 1, 64);
  if (shards > 1 && !source.can_be_sharded) {
    options.refuse(shards_setting,
                   "needs the managed table, polled: a replication slot, or a table whose rows are marked, "
                   "has one reader");
  }
  idle = take_idle_settings(options, is_one_of_many);
  if (idle && idle->sleep_after && (source.must_stay_awake || shards > 1))
    options.refuse(sleep_after_setting, "needs a pipeline that polls, with one shard");
  if (once || source.must_stay_awake || shards > 1) idle.reset();
}

}  // namespace outferry

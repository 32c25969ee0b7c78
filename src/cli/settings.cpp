#include "cli/settings.hpp"

#include <algorithm>
#include <cctype>

#include "cli/adapters.hpp"
#include "cli/config_file.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

std::string take_name(Options& options) {
  auto name = options.text("pipeline").value_or("default");
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (name.empty() || name.size() > 48 || !std::ranges::all_of(name, is_allowed)) {
    options.refuse("pipeline", "needs a name of 1 to 48 ASCII letters, digits, dots, hyphens or underscores");
  }
  return name;
}

Pipeline take_pipeline(Options& options, bool once) {
  Pipeline pipeline{take_name(options), take_database(options)};
  pipeline.destination = take_destination(options);
  pipeline.source = pipeline.database->source(options);
  pipeline.take_settings(options);
  // A run that is meant to end cannot retry for hours.
  if (once && !pipeline.policy.max_attempts) pipeline.policy.max_attempts = 10;
  return pipeline;
}

// Without one of these keys nothing else is read, so a slip in it would be reported as its absence.
void refuse_misspelt_keys(const Options& pipeline) {
  std::vector<std::string> known{"name", "sink", "headers", "columns"};
  for (const Flag& flag : Settings::flags()) known.emplace_back(flag.name);
  for (const auto& key : pipeline.remaining()) {
    const auto meant = nearest(key, known);
    const bool is_slip = meant != key && key.size() <= meant.size() + 1;
    if (is_slip && (meant == "name" || meant == "db" || meant == "to")) {
      pipeline.refuse(key, fmt::format("is not a setting; the nearest is \"{}\"", meant));
    }
  }
}

void take_process_settings(Options& options, Settings& settings) {
  log::set_format(static_cast<log::Format>(options.choice("log_format", {"text", "json"}).value_or(0)));
  settings.once = options.boolean("once").value_or(false);
  settings.stall_timeout =
      options.duration("stall_timeout", 100ms, 24h * 365).value_or(settings.stall_timeout);
  settings.listen = admin::ListenSettings::take(options);
  log::set_level(
      static_cast<log::Level>(options.choice("log_level", {"debug", "info", "warn", "error"}).value_or(1)));
}

}  // namespace

std::vector<Flag> Settings::flags() {
  return {
      {"config", "FILE", "A TOML file of databases and pipelines"},
      db_flag,
      {"to", "URL", "The sink: stdout:, file:PATH, kafka://, redis://, amqp://, nats:// or https://"},
      {"sink_option", "NAME=VALUE", "A setting of the sink; repeat for more", Flag::Kind::pairs, "sink."},
      {"pipeline", "NAME", "The pipeline's name (default); with --config, the only one to run"},
      {"once", "", "Exit when all that is committed now is delivered or dead"},
      {"stall_timeout", "TIME",
       "No progress for this long is a stall, which ends --once and fails /readyz (60s)"},
      {"mode", "poll|cdc", "How to read the outbox (poll)"},
      {"publication", "NAME", "With CDC, read this publication instead of making one"},
      {"slot", "NAME", "With CDC and --table, take over another program's replication slot"},
      {"accept_gap", "LSN", "With CDC, go on from the table though the events an error named are missing"},
      {"debezium", "OPTION=VALUE", "An option of Debezium's outbox router; repeat for more",
       Flag::Kind::pairs, "debezium."},
      {"table", "NAME", "Serve an outbox table of your own"},
      {"column", "ROLE=NAME", "What one of its columns is; repeat for more", Flag::Kind::pairs, "columns."},
      {"header_column", "HEADER=NAME", "Send a column as a header", Flag::Kind::pairs, "header_columns."},
      {"default_topic", "TOPIC", "The topic, if the table has no column for it"},
      {"after_publish", "mark|delete", "What happens to its delivered rows (mark)"},
      {"unpublished_value", "TEXT", "The status of its rows to send"},
      {"published_value", "TEXT", "The status that its delivered rows get"},
      {"start", "oldest|now", "Where a new pipeline begins (oldest)"},
      {"topics", "PATTERN,...", "Send only these topics", Flag::Kind::patterns},
      {"types", "PATTERN,...", "Send only these event types", Flag::Kind::patterns},
      {"topic_template", "TEXT", "The topic to send to, such as prod.{topic}"},
      {"header", "NAME=VALUE", "A header for every event; repeat for more", Flag::Kind::pairs, "headers."},
      {"schema", "TYPE=FILE", "A JSON Schema for one event type; repeat for more", Flag::Kind::pairs,
       "schemas."},
      {"cloudevents", "off|binary|structured", "Send CloudEvents 1.0 (off)"},
      {"cloudevents_source", "URI", "Their source attribute"},
      {"ordering", "strict|pipelined|none", "Order per key (strict)"},
      {"on_dead", "block|skip", "Whether a dead event holds up its key (block)"},
      {"retry_for", "TIME", "How long an event may fail, while others pass, before it is dead (24h)"},
      {"max_attempts", "N", "How many such failures kill it, in place of --retry-for (10 with --once)"},
      {"retry_backoff", "TIME", "The first pause after a failure; it doubles (100ms)"},
      {"max_retry_backoff", "TIME", "The longest pause between an event's attempts (5m)"},
      {"outage_backoff", "TIME", "The longest pause between probes while nothing passes (5s)"},
      {"max_rate", "N", "The most sends a second (no cap)"},
      {"lease", "TIME", "How long a silent leader keeps its pipeline (10s)"},
      {"shards", "N", "Split the pipeline by key, for relays to share (as it is; at first 1)"},
      {"retention", "TIME|off", "How long delivered events are kept (7d; for ever in a table of your own)"},
      {"archive", "FOLDER|table|none", "Where pruned events go first (as it is; at first none)"},
      {"max_blocked_keys", "N", "Stop reading at this many keys with parked events (100000)"},
      {"max_event_bytes", "SIZE", "A larger event is dead unread (16MB)"},
      {"window_events", "N", "The most events read but not yet recorded (16384)"},
      {"window_bytes", "SIZE", "The same in bytes (16MB)"},
      {"bell", "on|off",
       "Let PostgreSQL writers wake an idle relay by NOTIFY (on, unless transactions can be prepared)"},
      {"listen", "[HOST:]PORT", "Serve metrics, health checks and the console (on 127.0.0.1 with no host)"},
      {"admin_token", "TOKEN", "Turns on the console's payloads and actions; prefer OUTFERRY_ADMIN_TOKEN"},
      {"allowed_hosts", "NAME,...", "Host names by which browsers may reach the console"},
      {"sample_interval", "TIME", "The shortest pause between the metrics' looks at the database (1s)"},
      {"log_level", "debug|info|warn|error", "The least important lines to log (info)"},
      {"log_format", "text|json", "How to write log lines (text)"},
  };
}

Settings Settings::read(const Invocation& invocation) {
  Settings settings;
  Options given = invocation.options();
  const auto path = given.text("config");
  if (!path) {
    take_process_settings(given, settings);
    settings.pipelines.push_back(take_pipeline(given, settings.once));
    given.refuse_unknown();
    return settings;
  }

  ConfigFile file = read_config_file(*path);
  const auto only = given.text("pipeline");
  const auto layered = [&](const Options& own) {
    Options options = invocation.environment;
    options.override_with(file.top_level);
    options.override_with(own);
    options.override_with(invocation.flags);
    options.text("config");
    return options;
  };
  Options process = layered({});
  take_process_settings(process, settings);
  for (Options& own : file.pipelines) {
    if (only && Options(own).text("pipeline").value_or("default") != *only) continue;
    Options options = layered(own);
    for (const auto& name : process.asked_for()) {
      if (own.has(name)) own.refuse(name, "is for the whole process; move it above the first table");
      options.ignore(name);
    }
    refuse_misspelt_keys(own);
    file.resolve_database(options);
    Pipeline pipeline = take_pipeline(options, settings.once);
    options.refuse_unknown();
    if (std::ranges::count(settings.pipelines, pipeline.name, &Pipeline::name) > 0) {
      options.refuse("pipeline", "repeats another pipeline's name; give each its own `name`");
    }
    settings.pipelines.push_back(std::move(pipeline));
  }
  if (settings.pipelines.empty())
    given.refuse("pipeline", fmt::format("is not among the pipelines in {}", *path));
  return settings;
}

}  // namespace outferry::cli

#include <algorithm>
#include <thread>

#include "admin/replays.hpp"
#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/progress_bar.hpp"
#include "cli/table.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/schema.hpp"
#include "databases/sql/shards.hpp"
#include "replay/history.hpp"
#include "replay/queue.hpp"
#include "retention/policy.hpp"
#include "retention/stored_events.hpp"
#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_ids = 10'000;
constexpr std::string_view choosing[] = {"since", "until", "topic", "key", "id", "from", "dry_run"};

// The pipeline that a command is about.
struct Target {
  std::unique_ptr<Database> database;
  std::unique_ptr<sql::Connection> connection;
  std::string pipeline;

  explicit Target(Options& options)
      : database(take_database(options)),
        connection(sql::connect_current(*database)),
        pipeline(options.text("pipeline").value_or("default")) {
    sql::require_pipeline(*connection, pipeline);
  }

  std::unique_ptr<Source> source() const {
    auto stored = sql::inspect_pipelines(*database, *connection);
    const auto found = std::ranges::find(stored, pipeline, &sql::StoredPipeline::name);
    if (found == stored.end()) throw Error("the pipeline is no longer in the database");
    if (!found->source) throw ConfigError("{}", found->defect);
    if (retention::is_managed(*found->source)) return std::move(found->source);
    throw ConfigError(
        "pipeline \"{}\" reads a table of your own, whose rows have no place in a log to replay from; mark "
        "the rows as unpublished to send them again",
        pipeline);
  }

  std::int64_t pruned_batches() const {
    return connection->run("SELECT batches FROM {pruning}").value().number;
  }
};

// A value that is empty, as from an unset variable, must not widen the replay to everything.
std::vector<std::string> take_texts(Options& options, std::string_view name) {
  auto texts = options.list(name);
  if (options.has(name) && texts.empty()) options.refuse(name, "is empty");
  if (!std::ranges::all_of(texts, is_utf8)) options.refuse(name, "is not valid UTF-8");
  return texts;
}

replay::Filter take_filter(Options& options, const std::vector<std::string>& arguments, Timestamp now) {
  replay::Filter filter{take_moment(options, "since", now), take_moment(options, "until", now),
                        take_texts(options, "topic"), options.text("key")};
  if (filter.since > now) options.refuse("since", "lies in the future");
  if (filter.until && filter.since >= filter.until) {
    options.refuse("until", "must be later than --since; it is excluded, and a date means 00:00 UTC");
  }
  if (filter.key && !is_utf8(*filter.key)) options.refuse("key", "is not valid UTF-8");
  for (auto& id : take_texts(options, "id")) filter.ids.insert(std::move(id));
  filter.ids.insert(arguments.begin(), arguments.end());
  if (filter.ids.size() > max_ids || !std::ranges::all_of(filter.ids, is_utf8)) {
    throw ConfigError("give at most {} ids at a time, in UTF-8", max_ids);
  }
  return filter;
}

// The count alone would not show that the start of the range is gone.
void warn_if_pruned_since(const Target& target, Timestamp since) {
  const auto oldest = target.connection->run({"SELECT ? FROM {events} ORDER BY seq LIMIT 1",
                                              retention::require_event_table(*target.database).created()});
  if (!oldest.rows.empty() && oldest.value().maybe_time() <= since) return;
  fmt::print(stderr, "The outbox has been pruned, and {}. To replay from an archive, give --from.\n",
             oldest.rows.empty() ? "is empty" : "now begins at " + rfc3339(oldest.value().time()));
}

// Returns the replay's number, unless nothing was queued.
std::optional<std::int64_t> queue(const Target& target, Options& options,
                                  const std::vector<std::string>& ids) {
  sql::Connection& connection = *target.connection;
  const auto source = target.source();
  replay::Request request{take_filter(options, ids, sql::server_time(connection)),
                          retention::Archive::take(options, "from").value_or(retention::Archive{})};
  if (request.archive.is_none())
    request.positions = sql::shard_positions(connection, target.pipeline, *source);
  const replay::Scope scope{*target.database, *source, target.pipeline, request};
  const auto pruned_before = target.pruned_batches();
  if (request.archive.is_none() && request.filter.since && pruned_before > 0) {
    warn_if_pruned_since(target, *request.filter.since);
  }
  auto census = replay::take_census(scope, connection);
  request.first_seq = census.first_seq;
  request.last_seq = census.last_seq;

  const bool dry_run = options.boolean("dry_run").value_or(false);
  std::optional<std::int64_t> number;
  if (!dry_run && census.events > 0) {
    number = replay::queue_replay(connection, target.pipeline, request, census.events);
    if (request.archive.is_none() && target.pruned_batches() != pruned_before) {
      census.events = replay::take_census(scope, connection).events;
      replay::set_total(connection, replay::read_replay(connection, target.pipeline, *number), census.events);
    }
  }

  if (options.boolean("json").value_or(false)) {
    fmt::print("{}\n", admin::queued_replay_json(number, census));
    return number;
  }
  const auto what = fmt::format("{} event{} ({}) from {}", census.events, census.events == 1 ? "" : "s",
                                request.filter.describe(),
                                request.archive.is_none() ? "the outbox" : request.archive.describe());
  if (number) {
    fmt::print("Queued replay {} of {}, for the relay of pipeline {} to send.\n", *number, what,
               target.pipeline);
  } else {
    fmt::print("{} {}.\n", dry_run ? "Would replay" : "Nothing to replay:", what);
  }
  if (census.parked > 0)
    fmt::print("{} more are parked and left out; see `outferry dead list`.\n", census.parked);
  return number;
}

ExitStatus wait_for(const Target& target, std::int64_t number, Duration stall_timeout) {
  std::fflush(stdout);
  auto replay = replay::read_replay(*target.connection, target.pipeline, number);
  {
    const ProgressBar bar(replay.total);
    for (Instant deadline = Clock::now() + stall_timeout; replay.state == replay::State::unfinished;) {
      if (Clock::now() >= deadline) {
        const auto cause = !replay.last_error.empty() ? replay.last_error
                           : replay.is_led            ? "see `outferry status`"
                                                      : "no relay is serving it";
        throw Error("replay {} made no progress for {}, and stays queued: {}", number,
                    format_duration(stall_timeout), cause);
      }
      bar.show(replay.progress.events);
      std::this_thread::sleep_for(100ms);
      const auto reached = replay.progress.seq;
      replay = replay::read_replay(*target.connection, target.pipeline, number);
      if (replay.progress.seq != reached) deadline = Clock::now() + stall_timeout;
    }
  }
  if (replay.state == replay::State::cancelled) throw Error("replay {} was cancelled", number);
  if (!replay.last_error.empty()) throw Error("replay {} is finished, but {}", number, replay.last_error);
  const auto parked = replay::count_parked(*target.connection, replay);
  fmt::print(stderr, "Replay {} is finished: {} of {} events{}.\n", number, replay.progress.events - parked,
             replay.total,
             parked > 0 ? fmt::format("; {} are parked, see `outferry dead list`", parked) : "");
  return parked > 0 ? dead_events : done;
}

void list(const Target& target, bool as_json) {
  const auto replays = replay::list_replays(*target.connection, target.pipeline);
  if (as_json) {
    fmt::print("{}\n", admin::replays_json(replays));
    return;
  }
  std::vector<std::vector<std::string>> rows{
      {"NUMBER", "STATE", "DONE", "TOTAL", "QUEUED", "EVENTS", "LAST ERROR"}};
  for (const auto& replay : replays) {
    rows.push_back({std::to_string(replay.number), std::string(replay.state_name()),
                    std::to_string(replay.progress.events), std::to_string(replay.total),
                    rfc3339(replay.queued_at), replay.request.filter.describe(), replay.last_error});
  }
  if (replays.empty()) fmt::print(stderr, "Pipeline {} has no replays.\n", target.pipeline);
  if (!replays.empty()) print_table(std::move(rows));
}

ExitStatus run(const Invocation& invocation) {
  Options options = invocation.options();
  const auto cancelled = options.integer("cancel", 1, 1'000'000'000);
  const bool lists = options.boolean("list").value_or(false);
  const bool chooses =
      !invocation.arguments.empty() ||
      std::ranges::any_of(choosing, [&](std::string_view name) { return options.has(name); });
  if (int{cancelled.has_value()} + int{lists} + int{chooses} > 1) {
    throw ConfigError("do one thing at a time: choose events to replay, --list or --cancel");
  }
  const bool waits = options.boolean("wait").value_or(false);
  const Duration stall_timeout = options.duration("stall_timeout", 100ms, 24h * 365).value_or(1min);

  const Target target(options);
  if (lists) {
    list(target, options.boolean("json").value_or(false));
  } else if (cancelled) {
    replay::cancel_replay(*target.connection,
                          replay::read_replay(*target.connection, target.pipeline, *cancelled));
    fmt::print(stderr, "Replay {} is cancelled.\n", *cancelled);
  } else if (const auto number = queue(target, options, invocation.arguments); number && waits) {
    return wait_for(target, *number, stall_timeout);
  }
  return done;
}

}  // namespace

Command replay_command() {
  constexpr auto argument = Flag::Kind::argument;
  return {.name = "replay",
          .help = "Have a pipeline send delivered events again, with their ids",
          .flags = {db_flag,
                    {"pipeline", "NAME", "The pipeline that sends them (default)"},
                    {"since", "TIME", "An RFC 3339 time, a date, or an age such as 2h", argument},
                    {"until", "TIME", "The same; events from then on are left out", argument},
                    {"topic", "PATTERN,...", "Only these topics", Flag::Kind::list},
                    {"key", "KEY", "Only this key", argument},
                    {"id", "ID,...", "Only these events", Flag::Kind::list},
                    {"from", "FOLDER|FILE|table", "Read an archive instead of the outbox", argument},
                    dry_run_flag,
                    {"wait", "", "Show progress until the relay has sent them", argument},
                    {"stall_timeout", "TIME", "With --wait, give up after this long without progress (60s)"},
                    {"list", "", "List the pipeline's replays and their progress", argument},
                    {"cancel", "NUMBER", "Stop a replay, and drop its parked events", argument},
                    json_flag},
          .run = run,
          .arguments = "ID"};
}

}  // namespace outferry::cli

#include <algorithm>
#include <thread>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/progress_bar.hpp"
#include "cli/table.hpp"
#include "operations/reports.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

const TextSetting sender_flag({"pipeline", "NAME", "The pipeline that sends them"}, default_pipeline_name);
const Setting since_flag{"since", "TIME", "An RFC 3339 time, a date, or an age such as 2h",
                         Setting::Kind::argument};
const Setting until_flag{"until", "TIME", "The same; events from then on are left out",
                         Setting::Kind::argument};
const Setting id_flag{"id", "ID,...", "Only these events", Setting::Kind::list};
const Setting from_archive_flag{"from", "FOLDER|FILE|table", "Read an archive instead of the outbox",
                                Setting::Kind::argument};
const Setting wait_flag{"wait", "", "Show progress until the relay has sent them", Setting::Kind::argument};
const DurationSetting wait_timeout_flag =
    stall_timeout_setting("With --wait, give up after this long without progress");
const Setting list_flag{"list", "", "List the pipeline's replays and their progress",
                        Setting::Kind::argument};
const Setting cancel_flag{"cancel", "NUMBER", "Stop a replay, and drop its parked events",
                          Setting::Kind::argument};

SettingList choosing_flags() {
  return {since_flag, until_flag, topic_flag, key_flag, id_flag, from_archive_flag, dry_run_flag};
}

// A value that is empty, as from an unset variable, must not widen the replay to everything.
std::vector<std::string> take_texts(Options& options, const Setting& flag) {
  auto texts = options.list(flag);
  if (options.has(flag) && texts.empty()) options.refuse(flag, "is empty");
  if (!std::ranges::all_of(texts, is_utf8)) options.refuse(flag, "is not valid UTF-8");
  return texts;
}

history::Filter take_filter(Options& options, const std::vector<std::string>& ids, Timestamp now) {
  history::Filter filter{take_moment(options, since_flag, now), take_moment(options, until_flag, now),
                         take_texts(options, topic_flag), options.text(key_flag)};
  if (filter.since > now) options.refuse(since_flag, "lies in the future");
  if (filter.until && filter.since >= filter.until) {
    options.refuse(until_flag, "must be later than --since; it is excluded, and a date means 00:00 UTC");
  }
  if (filter.key && !is_utf8(*filter.key)) options.refuse(key_flag, "is not valid UTF-8");
  for (auto& id : take_texts(options, id_flag)) filter.ids.insert(std::move(id));
  filter.ids.insert(ids.begin(), ids.end());
  if (filter.ids.size() > max_ids || !std::ranges::all_of(filter.ids, is_utf8)) {
    throw ConfigError("give at most {} ids at a time, in UTF-8", max_ids);
  }
  return filter;
}

void print_queued(const operations::ReplayOrder& order, const operations::QueuedReplay& queued) {
  const auto events = queued.count.events;
  const auto what =
      fmt::format("{} event{} ({}) from {}", events, events == 1 ? "" : "s", order.filter.describe(),
                  order.archive.is_none() ? "the outbox" : order.archive.describe());
  if (queued.number) {
    fmt::print("Queued replay {} of {}, for the relay of pipeline {} to send.\n", *queued.number, what,
               order.pipeline);
  } else {
    fmt::print("{} {}.\n", order.dry_run ? "Would replay" : "Nothing to replay:", what);
  }
  if (queued.count.parked > 0)
    fmt::print("{} more are parked and left out; see `outferry dead list`.\n", queued.count.parked);
}

ExitStatus wait_for_replay(Replays& replays, const ReplayId& id, Duration stall_timeout) {
  std::fflush(stdout);
  Replay replay = require_replay(replays, id);
  {
    const ProgressBar bar(replay.total);
    for (Instant deadline = Clock::now() + stall_timeout; replay.state == ReplayState::unfinished;) {
      if (Clock::now() >= deadline) {
        const auto cause = !replay.last_error.empty() ? replay.last_error
                           : replay.is_led            ? "see `outferry status`"
                                                      : "no relay is serving it";
        throw Error("replay {} made no progress for {}, and stays queued: {}", id.number,
                    format_duration(stall_timeout), cause);
      }
      bar.show(replay.progress.events);
      std::this_thread::sleep_for(100ms);
      const auto reached = replay.progress.seq;
      replay = require_replay(replays, id);
      if (replay.progress.seq != reached) deadline = Clock::now() + stall_timeout;
    }
  }
  if (replay.state == ReplayState::cancelled) throw Error("replay {} was cancelled", id.number);
  if (!replay.last_error.empty()) throw Error("replay {} is finished, but {}", id.number, replay.last_error);
  const auto parked = replays.count_parked(id);
  fmt::print(stderr, "Replay {} is finished: {} of {} events{}.\n", id.number,
             replay.progress.events - parked, replay.total,
             parked > 0 ? fmt::format("; {} are parked, see `outferry dead list`", parked) : "");
  return parked > 0 ? dead_events : done;
}

void print_replays(const std::vector<Replay>& replays, const std::string& pipeline) {
  std::vector<std::vector<std::string>> rows{
      {"NUMBER", "STATE", "DONE", "TOTAL", "QUEUED", "EVENTS", "LAST ERROR"}};
  for (const Replay& replay : replays) {
    rows.push_back({std::to_string(replay.id.number), std::string(replay.state_name()),
                    std::to_string(replay.progress.events), std::to_string(replay.total),
                    rfc3339(replay.queued_at), replay.selection.filter.describe(), replay.last_error});
  }
  if (replays.empty()) fmt::print(stderr, "Pipeline {} has no replays.\n", pipeline);
  if (!replays.empty()) print_table(std::move(rows));
}

ExitStatus run_replay(const Invocation& invocation) {
  Options options = invocation.options();
  const auto cancelled = options.integer(cancel_flag, 1, 1'000'000'000);
  const bool lists = is_set(options, list_flag);
  const bool chooses =
      !invocation.arguments.empty() ||
      std::ranges::any_of(choosing_flags(), [&](const Setting& flag) { return options.has(flag); });
  if (int{cancelled.has_value()} + int{lists} + int{chooses} > 1) {
    throw ConfigError("do one thing at a time: choose events to replay, --list or --cancel");
  }
  const bool waits = is_set(options, wait_flag);
  const bool as_json = is_set(options, json_flag);
  const Duration stall_timeout = wait_timeout_flag.take(options);
  const auto pipeline = sender_flag.take(options);

  const auto database = take_database(options);
  const auto session = connect_current(*database, {.timeout = long_timeout_flag.take(options)});
  Store& store = session->store();
  require_pipeline(store.pipelines(), pipeline);
  if (lists) {
    const auto replays = store.replays().list(pipeline);
    as_json ? fmt::print("{}\n", operations::replays_json(replays)) : print_replays(replays, pipeline);
    return done;
  }
  if (cancelled) {
    operations::cancel_replay(store, {pipeline, *cancelled});
    fmt::print(stderr, "Replay {} is cancelled.\n", *cancelled);
    return done;
  }
  const operations::ReplayOrder order{
      pipeline, take_filter(options, invocation.arguments, store.now()),
      history::Archive::take(options, from_archive_flag).value_or(history::Archive{}),
      is_set(options, dry_run_flag)};
  const auto queued = operations::queue_replay(*session, order);
  if (queued.warning) fmt::print(stderr, "{}\n", *queued.warning);
  as_json ? fmt::print("{}\n", operations::queued_replay_json(queued)) : print_queued(order, queued);
  return queued.number && waits ? wait_for_replay(store.replays(), {pipeline, *queued.number}, stall_timeout)
                                : done;
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .help = "Have a pipeline send delivered events again, with their ids",
          .flags = concatenate(
              {{db_flag, sender_flag},
               choosing_flags(),
               {wait_flag, wait_timeout_flag, list_flag, cancel_flag, json_flag, long_timeout_flag}}),
          .run = run_replay,
          .arguments = "ID"};
}

}  // namespace outferry::cli

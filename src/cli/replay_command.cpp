#include <algorithm>
#include <thread>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/confirmation.hpp"
#include "cli/direct_replay.hpp"
#include "cli/progress_bar.hpp"
#include "cli/table.hpp"
#include "operations/reports.hpp"
#include "operations/selectors.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

const TextSetting sender_flag({"pipeline", "NAME", "The pipeline that sends them"}, default_pipeline_name);
const Setting wait_flag{"wait", "", "Show progress until the relay has sent them", Setting::Kind::argument};
const DurationSetting wait_timeout_flag =
    stall_timeout_setting("With --wait or --to, give up after this long without progress");
const Setting list_flag{"list", "", "List the pipeline's replays and their progress",
                        Setting::Kind::argument};
const Setting cancel_flag{"cancel", "NUMBER", "Stop a replay, and drop its parked events",
                          Setting::Kind::argument};

SettingList choosing_flags() {
  return concatenate({operations::event_selectors(), {from_archive_flag, dry_run_flag}});
}

std::string describe_order(const operations::ReplayOrder& order, std::int64_t events) {
  return fmt::format("{} ({}) from {}", operations::counted(events, "event"), order.filter.describe(),
                     order.archive.is_none() ? "the outbox" : order.archive.describe());
}

void print_queued(const operations::ReplayOrder& order, const operations::ReplayPlan& planned,
                  const operations::ActionResult& result, bool dry_run) {
  const auto what = describe_order(order, result.events);
  if (result.replay) {
    fmt::print("Queued replay {} of {}, for the relay of pipeline {} to send.\n", *result.replay, what,
               order.pipeline);
  } else {
    fmt::print("{} {}.\n", dry_run ? "Would replay" : "Nothing to replay:", what);
  }
  if (planned.parked > 0)
    fmt::print("{} more are parked and left out; see `outferry dead list`.\n", planned.parked);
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
  const auto sent = std::min(replay.progress.events - parked, replay.deliveries);
  fmt::print(stderr, "Replay {} is finished: {} of {} events{}.\n", id.number, sent, replay.total,
             parked > 0 ? fmt::format("; {} are parked, see `outferry dead list`", parked) : "");
  if (const auto unsent = replay.progress.events - parked - sent; unsent > 0) {
    fmt::print(stderr,
               "Not sent: {} that the pipeline's topics or types leave out, or that were discarded.\n",
               unsent);
  }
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
  const Duration stall_timeout = wait_timeout_flag.take(options);
  // Only the flag counts, since OUTFERRY_TO names a relay's sink.
  if (invocation.flags.has(to_flag)) {
    refuse_any(invocation.flags, {sender_flag, list_flag, cancel_flag},
               "does not go with --to, which needs no pipeline");
    return replay_directly(invocation, stall_timeout);
  }
  refuse_any(invocation.flags, direct_replay_flags(), "goes with --to");
  const bool waits = is_set(options, wait_flag);
  const bool as_json = is_set(options, json_flag);
  const auto pipeline = sender_flag.take(options);

  const auto database = take_one_database(invocation, options);
  const auto session = connect_current(*database, {.timeout = long_timeout_flag.take(options)});
  Store& store = session->store();
  require_pipeline(store.pipelines(), pipeline);
  if (lists) {
    const auto replays = store.replays().list(pipeline);
    as_json ? fmt::print("{}\n", operations::replays_json(replays)) : print_replays(replays, pipeline);
    return done;
  }
  if (cancelled) {
    carry_out_noting(*session, take_actor(options),
                     operations::plan_cancellation(store, {pipeline, *cancelled}));
    fmt::print(stderr, "Replay {} is cancelled.\n", *cancelled);
    return done;
  }
  const auto actor = take_actor(options);
  if (report_repeat(options, store, actor, "replay")) return done;
  const operations::ReplayOrder order{
      pipeline, operations::take_event_filter(options, invocation.arguments, store.now()),
      history::Archive::take(options, from_archive_flag).value_or(history::Archive{})};
  const auto planned = operations::plan_replay(*session, order);
  if (planned.warning) fmt::print(stderr, "{}\n", *planned.warning);
  const bool dry_run = is_set(options, dry_run_flag);
  operations::ActionResult result{planned.plan.events()};
  if (!dry_run && result.events > 0) {
    confirm(options,
            fmt::format("Have pipeline {} send {} again?", pipeline, describe_order(order, result.events)),
            Unattended::goes_ahead);
    result = carry_out_noting(*session, actor, planned.plan);
  }
  as_json ? fmt::print("{}\n", operations::queued_replay_json(planned, result))
          : print_queued(order, planned, result, dry_run);
  if (const auto hint = operations::explain_no_match(order.filter); result.events == 0 && !hint.empty())
    fmt::print(stderr, "{}\n", hint);
  return result.replay && waits ? wait_for_replay(store.replays(), {pipeline, *result.replay}, stall_timeout)
                                : done;
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .help = "Send past events again, with their ids, through a pipeline or straight to a sink",
          .flags = concatenate({{db_flag, one_database_flag, sender_flag},
                                choosing_flags(),
                                {yes_flag, request_id_flag, wait_flag, wait_timeout_flag, list_flag,
                                 cancel_flag, json_flag, long_timeout_flag},
                                direct_replay_flags()}),
          .run = run_replay,
          .arguments = "ID"};
}

}  // namespace outferry::cli

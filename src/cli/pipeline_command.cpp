#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/confirmation.hpp"
#include "operations/pipelines.hpp"
#include "operations/reports.hpp"
#include "operations/skip.hpp"
#include "support/moment.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

const Setting force_flag{"force", "", "Drop its parked events too", Setting::Kind::argument};

const Setting skip_until_flag{
    "until", "TIME",
    "Pass the pending events created before this RFC 3339 time, date, age such as 2h, or now",
    Setting::Kind::argument};

template <bool Paused>
ExitStatus set_paused(const Invocation& invocation) {
  if (invocation.arguments.size() > 1) throw ConfigError("name one pipeline");
  const auto name =
      invocation.arguments.empty() ? std::string(default_pipeline_name) : invocation.arguments[0];
  Options options = invocation.options();
  const auto database = take_one_database(invocation, options);
  const auto session = connect_current(*database, {.timeout = timeout_flag.take(options)});
  carry_out_noting(*session, take_actor(options), operations::plan_pause(session->store(), name, Paused));
  fmt::print(stderr, "Pipeline {} {} within a second.\n", name, Paused ? "pauses" : "resumes");
  return done;
}

ExitStatus skip(const Invocation& invocation) {
  Options options = invocation.options();
  if (invocation.arguments.size() != 1 || !options.has(skip_until_flag))
    throw ConfigError("name one pipeline, and give --until");
  const std::string& name = invocation.arguments[0];
  const auto database = take_one_database(invocation, options);
  const Duration timeout = long_timeout_flag.take(options);
  const auto session = connect_current(*database, {.timeout = timeout});
  const auto actor = take_actor(options);
  if (report_repeat(options, session->store(), actor, "skip")) return done;
  const Timestamp until = take_moment(options, skip_until_flag, session->store().now()).value_or(Timestamp());
  const auto [plan, parked] = operations::plan_skip(*session, name, until, timeout);
  const auto what = fmt::format("{}, created before {}", plan.describe_events(), rfc3339(until));

  std::optional<operations::ActionResult> result;
  if (!is_set(options, dry_run_flag)) {
    confirm(options, fmt::format("Pass {}, without sending them?", what), Unattended::refuses);
    result = carry_out_noting(*session, actor, plan);
  }
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::action_json(plan, result));
  } else if (!result) {
    fmt::print("Would skip {}.\n", what);
  } else {
    fmt::print("Skipped {} of pipeline {}. Until they are pruned, `outferry replay` can send them.\n",
               operations::counted(result->events, "event"), name);
  }
  if (result && result->events < plan.events()) {
    fmt::print(
        stderr,
        "The other {} were sent meanwhile, or come after an event that must be sent, and were not skipped.\n",
        plan.events() - result->events);
  }
  if (parked > 0)
    fmt::print(
        stderr,
        "Parked events stay as they are, and {} are from before that time; see `outferry dead summary`.\n",
        parked);
  return done;
}

ExitStatus remove(const Invocation& invocation) {
  if (invocation.arguments.size() != 1) throw ConfigError("name the one pipeline to remove");
  Options options = invocation.options();
  const auto database = take_one_database(invocation, options);
  operations::remove_pipeline(*connect_current(*database, {.timeout = timeout_flag.take(options)}),
                              take_actor(options), invocation.arguments[0], is_set(options, force_flag));
  fmt::print(stderr, "Pipeline {} is removed.\n", invocation.arguments[0]);
  return done;
}

}  // namespace

std::vector<Command> pipeline_commands() {
  return {pipeline_list_command(),
          {"pipeline",
           "pause",
           "Stop sending, on every relay, until resumed",
           {db_flag, one_database_flag, timeout_flag},
           set_paused<true>,
           "NAME"},
          {"pipeline",
           "resume",
           "Go on after a pause",
           {db_flag, one_database_flag, timeout_flag},
           set_paused<false>,
           "NAME"},
          {"pipeline",
           "skip",
           "Pass older pending events on purpose, without sending them",
           {db_flag, one_database_flag, skip_until_flag, dry_run_flag, yes_flag, request_id_flag, json_flag,
            long_timeout_flag},
           skip,
           "NAME"},
          {"pipeline",
           "remove",
           "Forget a stopped pipeline and its position",
           {db_flag, one_database_flag, force_flag, timeout_flag},
           remove,
           "NAME"}};
}

}  // namespace outferry::cli

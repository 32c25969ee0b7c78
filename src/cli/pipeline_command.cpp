#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "operations/pipelines.hpp"

namespace outferry::cli {
namespace {

const Setting force_flag{"force", "", "Drop its parked events too", Setting::Kind::argument};

template <bool Paused>
ExitStatus set_paused(const Invocation& invocation) {
  if (invocation.arguments.size() > 1) throw ConfigError("name one pipeline");
  const auto name =
      invocation.arguments.empty() ? std::string(default_pipeline_name) : invocation.arguments[0];
  Options options = invocation.options();
  const auto database = take_database(options);
  operations::set_paused(connect_current(*database, {.timeout = timeout_flag.take(options)})->store(), name,
                         Paused);
  fmt::print(stderr, "Pipeline {} {} within a second.\n", name, Paused ? "pauses" : "resumes");
  return done;
}

ExitStatus remove(const Invocation& invocation) {
  if (invocation.arguments.size() != 1) throw ConfigError("name the one pipeline to remove");
  Options options = invocation.options();
  const auto database = take_database(options);
  operations::remove_pipeline(connect_current(*database, {.timeout = timeout_flag.take(options)})->store(),
                              invocation.arguments[0], is_set(options, force_flag));
  fmt::print(stderr, "Pipeline {} is removed.\n", invocation.arguments[0]);
  return done;
}

}  // namespace

std::vector<Command> pipeline_commands() {
  return {
      {"pipeline", "list", "List the pipelines", {db_flag, json_flag, timeout_flag}, status_command().run},
      {"pipeline",
       "pause",
       "Stop sending, on every relay, until resumed",
       {db_flag, timeout_flag},
       set_paused<true>,
       "NAME"},
      {"pipeline", "resume", "Go on after a pause", {db_flag, timeout_flag}, set_paused<false>, "NAME"},
      {"pipeline",
       "remove",
       "Forget a stopped pipeline and its position",
       {db_flag, force_flag, timeout_flag},
       remove,
       "NAME"}};
}

}  // namespace outferry::cli

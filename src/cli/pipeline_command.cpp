#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/schema.hpp"
#include "support/error.hpp"

namespace outferry::cli {
namespace {

template <bool Paused>
ExitStatus set_paused(const Invocation& invocation) {
  if (invocation.arguments.size() > 1) throw ConfigError("name one pipeline");
  const auto name = invocation.arguments.empty() ? "default" : invocation.arguments[0];
  Options options = invocation.options();
  sql::set_paused(*sql::connect_current(*take_database(options)), name, Paused);
  fmt::print(stderr, "Pipeline {} {} within a second.\n", name, Paused ? "pauses" : "resumes");
  return done;
}

ExitStatus remove(const Invocation& invocation) {
  if (invocation.arguments.size() != 1) throw ConfigError("name the one pipeline to remove");
  Options options = invocation.options();
  const auto database = take_database(options);
  sql::remove_pipeline(*database, *sql::connect_current(*database), invocation.arguments[0],
                       options.boolean("force").value_or(false));
  fmt::print(stderr, "Pipeline {} is removed.\n", invocation.arguments[0]);
  return done;
}

}  // namespace

std::vector<Command> pipeline_commands() {
  const Flag force{"force", "", "Drop its parked events too", Flag::Kind::argument};
  return {
      {"pipeline", "list", "List the pipelines", {db_flag, json_flag}, status_command().run},
      {"pipeline",
       "pause",
       "Stop sending, on every relay, until resumed",
       {db_flag},
       set_paused<true>,
       "NAME"},
      {"pipeline", "resume", "Go on after a pause", {db_flag}, set_paused<false>, "NAME"},
      {"pipeline", "remove", "Forget a stopped pipeline and its position", {db_flag, force}, remove, "NAME"}};
}

}  // namespace outferry::cli

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/table.hpp"
#include "databases/outbox_connection.hpp"
#include "operations/reports.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

const Setting acted_on_flag{"pipeline", "NAME,...", "Only the actions on these pipelines",
                            Setting::Kind::list};
const IntegerSetting most_actions_flag({"limit", "N", "The most to print", Setting::Kind::argument}, 50,
                                       {1, Actions::max_kept});
const Setting older_than_request_flag{"after", "REQUEST",
                                      "Begin after this action, as the end of the previous page says",
                                      Setting::Kind::argument};

ExitStatus list_actions(const Invocation& invocation) {
  Options options = invocation.options();
  const auto database = take_one_database(invocation, options);
  const auto session = connect_current(*database, {.timeout = timeout_flag.take(options)});
  const auto page =
      operations::list_actions(session->store(), options.list(acted_on_flag),
                               options.text(older_than_request_flag), most_actions_flag.take(options));
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::actions_json(page));
    return done;
  }
  std::vector<std::vector<std::string>> rows{
      {"WHEN", "WHO", "ACTION", "PIPELINES", "EVENTS", "RESULT", "SELECTION"}};
  for (const Action& action : page.actions) {
    rows.push_back({rfc3339(action.at).substr(0, 19) + 'Z', action.who, action.name, action.pipelines,
                    std::to_string(action.events), action.is_finished ? "done" : "unknown",
                    action.selection});
  }
  if (page.actions.empty()) fmt::print(stderr, "No actions are recorded.\n");
  if (!page.actions.empty()) print_table(std::move(rows));
  std::fflush(stdout);
  if (page.next)
    fmt::print(stderr, "There are more; add --after {} for the next page.\n", printable(*page.next));
  return done;
}

}  // namespace

Command actions_command() {
  return {.name = "actions",
          .help = "List what operators have done, newest first",
          .flags = {db_flag, one_database_flag, acted_on_flag, most_actions_flag, older_than_request_flag,
                    json_flag, timeout_flag},
          .run = list_actions};
}

}  // namespace outferry::cli

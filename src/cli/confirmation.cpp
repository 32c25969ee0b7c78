#include "cli/confirmation.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "operations/reports.hpp"
#include "support/text.hpp"

namespace outferry::cli {

operations::Actor take_actor(Options& options) {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  const passwd* account = getpwuid(getuid());
  auto who = fmt::format("{}@{}", account != nullptr ? account->pw_name : std::to_string(getuid()), host);
  if (const char* caller = std::getenv("SUDO_USER")) who += fmt::format(" (sudo by {})", caller);
  return {who, options.text(request_id_flag)};
}

void confirm(Options& options, const std::string& question, Unattended unattended) {
  if (is_set(options, yes_flag)) return;
  FILE* const screen = isatty(STDERR_FILENO) != 0 ? stderr : stdout;
  if (isatty(STDIN_FILENO) == 0 || isatty(fileno(screen)) == 0) {
    if (unattended == Unattended::goes_ahead) return;
    throw ConfigError(
        "there is no terminal to ask on; see what this would do with --dry-run, and then give --yes");
  }
  std::fflush(stdout);
  fmt::print(screen, "{} [y/N] ", question);
  std::fflush(screen);
  std::string line;
  std::getline(std::cin, line);
  if (const auto answer = lowercase(trim(line)); answer != "y" && answer != "yes")
    throw Error("not confirmed; nothing was changed");
}

operations::ActionResult carry_out_noting(Session& session, const operations::Actor& actor,
                                          const operations::Plan& plan) {
  auto result = operations::carry_out(session, actor, plan);
  if (result.why_unrecorded) fmt::print(stderr, "Note: {}\n", *result.why_unrecorded);
  return result;
}

bool report_repeat(Options& options, Store& store, const operations::Actor& actor,
                   const std::string& action) {
  const auto earlier = operations::find_repeat(store, actor, action);
  if (!earlier) return false;
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::action_json({action}, earlier));
  } else {
    fmt::print("This request was carried out before, on {}. Nothing was done now.\n",
               operations::counted(earlier->events, "event"));
  }
  return true;
}

}  // namespace outferry::cli

#include "cli/adapters.hpp"
#include "cli/command.hpp"

namespace outferry::cli {
namespace {

const Setting claim_age_flag{"older_than", "TIME",
                             "A duplicate that comes later than this takes effect again",
                             Setting::Kind::argument};
const Setting consumer_flag{"consumer", "NAME", "Only this consumer's ids", Setting::Kind::argument};

ExitStatus prune_inbox(const Invocation& invocation) {
  using namespace std::chrono_literals;
  Options options = invocation.options();
  const auto database = take_database(options);
  const auto age = options.duration(claim_age_flag, 1s, 24h * 365 * 50);
  if (!age)
    throw ConfigError("give --older-than, such as 30d: longer than any duplicate or replay can be late");
  const OldClaims claims{*age, options.text(consumer_flag)};
  const bool dry_run = is_set(options, dry_run_flag);
  const auto session = database->connect({.timeout = long_timeout_flag.take(options)});
  const auto count = dry_run ? session->inbox().count(claims) : session->inbox().prune(claims);
  fmt::print("{} {} id{} from the inbox.\n", dry_run ? "Would prune" : "Pruned", count,
             count == 1 ? "" : "s");
  return done;
}

}  // namespace

Command inbox_prune_command() {
  return {"inbox",
          "prune",
          "Forget the ids of events that were handled long ago",
          {db_flag, claim_age_flag, consumer_flag, dry_run_flag, long_timeout_flag},
          prune_inbox};
}

}  // namespace outferry::cli

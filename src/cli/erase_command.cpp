#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/confirmation.hpp"
#include "databases/outbox_connection.hpp"
#include "operations/erase.hpp"
#include "operations/reports.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

const Setting erased_key_flag{"key", "KEY", "The key whose events to remove", Setting::Kind::argument};
const Setting further_archive_flag{"archive", "FOLDER", "An archive that no pipeline names; repeat for more",
                                   Setting::Kind::repeatable};

operations::ErasureOrder take_order(Options& options) {
  const auto key = options.text(erased_key_flag);
  if (!key || key->empty() || !is_utf8(*key))
    throw ConfigError("give the key to erase, in UTF-8, with --key");
  operations::ErasureOrder order{*key};
  for (const auto& folder : options.list(further_archive_flag)) {
    Options one;
    one.set(std::string(further_archive_flag.name), folder, "--archive");
    order.archives.push_back(history::Archive::take_target(one).value_or(history::Archive{}));
  }
  return order;
}

std::string describe_copies(const operations::Erasure& erasure) {
  std::string text =
      fmt::format("  {:>8} scheduled\n  {:>8} in the outbox\n", erasure.scheduled, erasure.outbox);
  for (const auto& [pipeline, events] : erasure.parked)
    text += fmt::format("  {:>8} parked by pipeline {}\n", events, printable(pipeline));
  return text + fmt::format(
                    "  {:>8} in repairs\n  {:>8} in handover\n  {:>8} in the archive table\n  {:>8} in "
                    "archive files\n",
                    erasure.repairs, erasure.handover, erasure.archive_table, erasure.archive_files);
}

ExitStatus erase(const Invocation& invocation) {
  Options options = invocation.options();
  const auto order = take_order(options);
  const auto database = take_database(options);
  const auto session = connect_current(*database, {.timeout = long_timeout_flag.take(options)});
  const bool dry_run = is_set(options, dry_run_flag);
  const auto key = printable(order.key);

  auto erasure = operations::find_copies(*database, *session, order);
  if (!dry_run) {
    confirm(options,
            fmt::format("Key {} has {}:\n{}Erase them for good, with any that it gets meanwhile?", key,
                        operations::counted(erasure.copies(), "stored event"), describe_copies(erasure)),
            Unattended::refuses);
    const operations::Plan plan{"erase", "key " + key, erasure.parked, [&](Session& same) {
                                  erasure = operations::erase_key(*database, same, order);
                                  return operations::ActionResult{erasure.copies()};
                                }};
    carry_out_noting(*session, take_actor(options), plan);
  }
  if (is_set(options, json_flag)) {
    fmt::print("{}\n", operations::erasure_json(erasure, dry_run));
  } else {
    fmt::print("{} the events of key {}:\n{}Out of reach:\n", dry_run ? "Would erase" : "Erased", key,
               describe_copies(erasure));
    for (const auto& place : erasure.out_of_reach) fmt::print("  - {}\n", place);
  }
  std::fflush(stdout);
  for (const auto& problem : erasure.failures) fmt::print(stderr, "{}\n", printable(problem, 2000));
  if (!erasure.failures.empty())
    throw Error(
        "the key may remain in an archive; mend the above, or go to the host that has the archive, and run "
        "this again");
  return done;
}

}  // namespace

Command erase_command() {
  return {.name = "erase",
          .help = "Remove one key's events from the schedule, the outbox, parked events and archives",
          .flags = {db_flag, erased_key_flag, further_archive_flag, dry_run_flag, yes_flag, json_flag,
                    long_timeout_flag},
          .run = erase};
}

}  // namespace outferry::cli

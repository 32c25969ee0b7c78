#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "databases/sql/inbox.hpp"
#include "databases/sql/schema.hpp"

namespace outferry::cli {
namespace {

ExitStatus init_inbox(const Database& database, Options& options) {
  if (options.has("from"))
    options.refuse("from", "does not go with --inbox, whose SQL can always be run whole");
  if (options.boolean("print").value_or(false)) {
    fmt::print("{}", sql::inbox_script(database));
  } else {
    sql::install_inbox(database);
    fmt::print(stderr, "The inbox in {} is ready.\n", database.describe());
  }
  return done;
}

ExitStatus init(const Invocation& invocation) {
  Options options = invocation.options();
  const auto database = take_database(options);
  if (options.boolean("inbox").value_or(false)) return init_inbox(*database, options);
  const auto from = options.integer("from", 0, std::ssize(database->migrations()));
  if (options.boolean("print").value_or(false)) {
    fmt::print("{}", sql::migration_script(*database, from.value_or(0)));
    return done;
  }
  if (from) options.refuse("from", "goes with --print");
  const auto upgrade = sql::migrate(*database);
  const char* verb = upgrade.files.empty() ? "is already at"
                     : upgrade.created     ? "was created at"
                                           : "is now at";
  const auto applied = fmt::format(", with {} applied", fmt::join(upgrade.files, ", "));
  fmt::print(stderr, "The schema in {} {} version {}{}.\n", database->describe(), verb,
             database->migrations().size(), upgrade.created || upgrade.files.empty() ? "" : applied);
  return done;
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .help = "Create or upgrade the schema",
          .flags = {db_flag,
                    {"print", "", "Write the SQL instead, without connecting", Flag::Kind::argument},
                    {"inbox", "", "Only the inbox, for a consumer's database", Flag::Kind::argument},
                    {"from", "VERSION", "With --print, only what follows this version, and the additions",
                     Flag::Kind::argument}},
          .run = init};
}

}  // namespace outferry::cli

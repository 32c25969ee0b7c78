#include "databases/sql/schema.hpp"

#include <thread>

#include "databases/sql/lock_timeout.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/units.hpp"

namespace outferry::sql {
namespace {

constexpr auto lock_patience = std::chrono::minutes(5);
constexpr auto pause_between_tries = std::chrono::milliseconds(400);
constexpr int tries_before_notice = 3;

std::int64_t installed_version(const Database& database, Connection& connection) {
  if (connection.run("SELECT {has_schema}").value().number == 0) return 0;
  const auto version = connection.run("SELECT max(version) FROM {migrations}").value().number;
  if (version > std::ssize(database.migrations())) {
    throw ConfigError("the schema in {} is version {}, newer than this outferry knows ({}); upgrade outferry",
                      database.describe(), version, database.migrations().size());
  }
  return version;
}

bool has_addition(const Database& database, Connection& connection, std::string_view name) {
  return !database.find_remedy(connection, {"additions", "name", "SELECT"}) &&
         !connection.run({"SELECT 1 FROM {additions} WHERE name = ?", name}).rows.empty();
}

// Applies scripts without making the application's writers wait.
class Migrator {
 public:
  explicit Migrator(const Database& database) : database_(database) {}

  // Returns whether the script was needed. Other migrators wait from before that question until its end.
  template <typename IsApplied>
  bool apply(std::string_view script, IsApplied is_applied) {
    const Instant deadline = Clock::now() + lock_patience;
    for (int tries = 1;; ++tries) {
      try {
        if (!connection_) connection_ = database_.connect({.create = true});
        connection_->begin(Connection::Purpose::migrate);
        const bool is_needed = !is_applied(*connection_);
        // In one message with its COMMIT, so that the server never holds the script's locks while it waits
        // for this process, which may be frozen or cut off.
        connection_->run_script(fmt::format("{}\nCOMMIT", is_needed ? script : ""));
        return is_needed;
      } catch (const LockTimeout& error) {
        connection_.reset();
        if (Clock::now() >= deadline) {
          throw Error("gave up after {} ({}); end the long transaction, and run `outferry init` again",
                      format_duration(lock_patience), error.what());
        }
        if (tries == tries_before_notice) log::info("waiting for an open transaction to end; writers go on");
        std::this_thread::sleep_for(pause_between_tries);
      }
    }
  }

 private:
  const Database& database_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace

Upgrade migrate(const Database& database) {
  Migrator migrator(database);
  Upgrade upgrade;
  std::int64_t version = 0;
  for (const Embedded& migration : database.migrations()) {
    ++version;
    const auto is_applied = [&](Connection& connection) {
      return installed_version(database, connection) >= version;
    };
    if (!migrator.apply(migration.content, is_applied)) continue;
    upgrade.created |= version == 1;
    upgrade.files.push_back(migration.name);
  }
  for (const Embedded& addition : database.additions()) {
    const auto is_applied = [&](Connection& connection) {
      return has_addition(database, connection, addition.name);
    };
    if (migrator.apply(addition.content, is_applied)) upgrade.files.push_back(addition.name);
  }
  return upgrade;
}

void apply_script(const Database& database, std::string_view script) {
  Migrator(database).apply(script, [](Connection& /*connection*/) { return false; });
}

std::string migration_script(const Database& database, std::int64_t from) {
  std::string script;
  for (const Embedded& migration : database.migrations().subspan(from)) {
    script += fmt::format("-- outferry: {}\n\n{}\n", migration.name, migration.content);
  }
  for (const Embedded& addition : database.additions()) {
    script += fmt::format("-- outferry: additions/{}\n\n{}\n", addition.name, addition.content);
  }
  return script;
}

void require_current_schema(const Database& database, Connection& connection) {
  const auto version = installed_version(database, connection);
  if (version == 0) {
    throw ConfigError("{} has no outferry schema; create it with `outferry init`", database.describe());
  }
  if (version < std::ssize(database.migrations())) {
    throw ConfigError("the schema in {} is version {}; upgrade it to {} with `outferry init`",
                      database.describe(), version, database.migrations().size());
  }
}

std::unique_ptr<Connection> connect_current(const Database& database, const ConnectOptions& options) {
  auto connection = database.connect(options);
  require_current_schema(database, *connection);
  return connection;
}

}  // namespace outferry::sql

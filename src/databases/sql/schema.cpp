#include "databases/sql/schema.hpp"

#include <thread>

#include "sql/lock_timeout.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/units.hpp"

namespace outferry::sql {
namespace {

constexpr auto lock_patience = std::chrono::minutes(5);
constexpr auto pause_between_tries = std::chrono::milliseconds(400);
constexpr int tries_before_notice = 3;
// What comes before this line in a migration belongs to the inbox.
constexpr std::string_view end_of_inbox = "-- The inbox alone ends here.";

std::int64_t installed_version(const SqlDatabase& database, Connection& connection) {
  if (connection.select_number("SELECT {has_schema}") == 0) return 0;
  const auto version = connection.select_number("SELECT max(version) FROM {migrations}");
  if (version > std::ssize(database.files().migrations)) {
    throw ConfigError("the schema in {} is version {}, newer than this outferry knows ({}); upgrade outferry",
                      database.describe(), version, database.files().migrations.size());
  }
  return version;
}

bool has_addition(const SqlDatabase& database, Connection& connection, std::string_view name) {
  return !database.find_remedy(connection, {"additions", "name", "SELECT"}) &&
         connection.has_rows({"SELECT 1 FROM {additions} WHERE name = ?", name});
}

// Applies scripts without making the application's writers wait.
class Migrator {
 public:
  Migrator(const SqlDatabase& database, Duration timeout) : database_(database), timeout_(timeout) {}

  // Runs the script unless `is_applied` says that it has been, and returns whether it ran. Other migrators
  // wait from before that check until the script's end.
  template <typename IsApplied>
  bool apply(std::string_view script, IsApplied is_applied) {
    const Instant deadline = Clock::now() + lock_patience;
    for (int tries = 1;; ++tries) {
      try {
        if (!connection_) connection_ = database_.open_connection({.timeout = timeout_, .create = true});
        connection_->begin(Connection::Purpose::migrate);
        const bool is_needed = !is_applied(*connection_);
        // The script goes in one message with its COMMIT, so that the server never holds the script's locks
        // while it waits for this process, which may be frozen or cut off.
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
  const SqlDatabase& database_;
  Duration timeout_;
  std::unique_ptr<Connection> connection_;
};

class SqlSchema final : public Schema {
 public:
  explicit SqlSchema(const SqlDatabase& database) : database_(database), files_(database.files()) {}

  std::int64_t version() const override { return std::ssize(files_.migrations); }

  Upgrade upgrade(Duration timeout) const override {
    Migrator migrator(database_, timeout);
    Upgrade applied;
    std::int64_t number = 0;
    for (const Embedded& migration : files_.migrations) {
      ++number;
      const auto is_applied = [&](Connection& connection) {
        return installed_version(database_, connection) >= number;
      };
      if (!migrator.apply(migration.content, is_applied)) continue;
      applied.created |= number == 1;
      applied.files.push_back(migration.name);
    }
    for (const Embedded& addition : files_.additions) {
      const auto is_applied = [&](Connection& connection) {
        return has_addition(database_, connection, addition.name);
      };
      if (migrator.apply(addition.content, is_applied)) applied.files.push_back(addition.name);
    }
    return applied;
  }

  std::string upgrade_script(std::int64_t from) const override {
    std::string script;
    for (const Embedded& migration : files_.migrations.subspan(from)) {
      script += fmt::format("-- outferry: {}\n\n{}\n", migration.name, migration.content);
    }
    for (const Embedded& addition : files_.additions) {
      script += fmt::format("-- outferry: additions/{}\n\n{}\n", addition.name, addition.content);
    }
    return script;
  }

  void install_inbox(Duration timeout) const override {
    Migrator(database_, timeout).apply(inbox_script(), [](Connection& /*connection*/) { return false; });
  }

  std::string inbox_script() const override {
    std::string script;
    for (const Embedded& migration : files_.migrations) {
      const auto end = migration.content.find(end_of_inbox);
      if (end != std::string_view::npos) script += migration.content.substr(0, end);
    }
    return script;
  }

 private:
  const SqlDatabase& database_;
  SchemaFiles files_;
};

}  // namespace

std::unique_ptr<Schema> make_schema(const SqlDatabase& database) {
  return std::make_unique<SqlSchema>(database);
}

void require_current_schema(const SqlDatabase& database, Connection& connection) {
  const auto version = installed_version(database, connection);
  if (version == 0) {
    throw ConfigError("{} has no outferry schema; create it with `outferry init`", database.describe());
  }
  if (version < std::ssize(database.files().migrations)) {
    throw ConfigError("the schema in {} is version {}; upgrade it to {} with `outferry init`",
                      database.describe(), version, database.files().migrations.size());
  }
}

}  // namespace outferry::sql

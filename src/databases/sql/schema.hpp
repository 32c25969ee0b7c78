#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "databases/database.hpp"

// The schema is its migrations, which give it its version, and its additions. A relay needs exactly its own
// version. It works without the additions that it knows, and ignores those that it does not.
namespace outferry::sql {

// What one call of migrate() applied.
struct Upgrade {
  bool created = false;
  std::vector<std::string_view> files;
};

// Applies the migrations and additions that are missing, each in a transaction of its own. One that cannot
// get a lock at once gives way to the application and is tried again, for five minutes.
Upgrade migrate(const Database& database);

// Applies one script in the same way.
void apply_script(const Database& database, std::string_view script);

// The migrations after version `from` and all additions, as one script.
std::string migration_script(const Database& database, std::int64_t from);

// These throw ConfigError unless the schema has the version that this program knows.
void require_current_schema(const Database& database, Connection& connection);
std::unique_ptr<Connection> connect_current(const Database& database, const ConnectOptions& options = {});

}  // namespace outferry::sql

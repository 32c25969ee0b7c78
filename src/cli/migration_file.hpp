#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Writes a script that Schema prints as a file for an application's migration tool.
namespace outferry::cli {

enum class MigrationFormat : std::uint8_t { sql, flyway, liquibase, spring, alembic, django, prisma, goose };

struct Migration {
  std::string script;
  // Names what the script brings a database to, and so differs between releases whose schemas differ. It is
  // at most 32 letters, digits and underscores.
  std::string name;
  // The application's migration that this one follows, for the formats whose files name it.
  std::optional<std::string> after;
};

// What is wrong with following this migration in this format, as the end of a sentence, or nothing.
std::optional<std::string_view> problem_with_predecessor(MigrationFormat format, std::string_view after);

// No file has a step that undoes it: that would drop unsent events, and older relays run on a newer schema.
std::string migration_file(MigrationFormat format, const Migration& migration);

}  // namespace outferry::cli

#include "cli/migration_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "cli/sql_script.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using Parts = std::vector<ScriptPart>;

// Spring's ScriptUtils and Prisma's driver adapter for PostgreSQL do not know dollar quotes.
std::string for_simple_splitters(const Parts& parts) {
  std::string file;
  for (const ScriptPart& part : parts) {
    file += fmt::format("{}-- outferry: {}\n", file.empty() ? "" : "\n", part.name);
    for (const auto statement : part.statements) file += fmt::format("\n{};\n", hide_semicolons(statement));
  }
  return file;
}

std::string for_goose(const Parts& parts) {
  std::string file = "-- +goose Up\n";
  for (const ScriptPart& part : parts) {
    file += fmt::format("\n-- outferry: {}\n", part.name);
    for (const auto statement : part.statements) {
      file += fmt::format("\n-- +goose StatementBegin\n{};\n-- +goose StatementEnd\n", statement);
    }
  }
  return file;
}

// YAML rather than Liquibase's formatted SQL, in which a change set cannot hold several statements without
// leaving it to Liquibase to find their ends.
std::string for_liquibase(const Parts& parts) {
  std::string file = "databaseChangeLog:\n";
  for (const ScriptPart& part : parts) {
    file += fmt::format("  - changeSet:\n      id: {}\n      author: outferry\n      changes:\n", part.name);
    for (const auto statement : part.statements) {
      file += "        - sql:\n            splitStatements: false\n            sql: |-\n";
      for (const auto line : split(statement, '\n')) {
        file += line.empty() ? "\n" : fmt::format("              {}\n", line);
      }
    }
  }
  return file;
}

// The Python list STATEMENTS, of raw strings.
std::string python_statements(const Parts& parts) {
  std::string list = "STATEMENTS = [\n";
  for (const ScriptPart& part : parts) {
    list += fmt::format("    # {}\n", part.name);
    for (const auto statement : part.statements) list += fmt::format("    r\"\"\"\n{}\n\"\"\",\n", statement);
  }
  return list + "]";
}

constexpr std::string_view alembic_template =
    R"py("""Create or upgrade outferry's schema. Written by `outferry init --print --format alembic`."""

from alembic import op

revision = "{name}"
down_revision = {after}
branch_labels = None
depends_on = None

{statements}


def upgrade() -> None:
    # A statement may shorten PostgreSQL's lock_timeout, and later revisions may share this transaction.
    is_postgres = op.get_context().dialect.name == "postgresql"
    if is_postgres:
        op.execute("SELECT set_config('outferry.lock_timeout', current_setting('lock_timeout'), false)")
    for statement in STATEMENTS:
        # SQLAlchemy would take a colon for the start of a parameter.
        op.execute(statement.replace(":", "\\:"))
    if is_postgres:
        op.execute("SELECT set_config('lock_timeout', current_setting('outferry.lock_timeout'), true)")


def downgrade() -> None:
    """Keeps the schema, which may hold unsent events. upgrade() can run again."""
)py";

std::string for_alembic(const Parts& parts, const Migration& migration) {
  return fmt::format(alembic_template, fmt::arg("name", migration.name),
                     fmt::arg("after", migration.after ? enclosed(*migration.after, '"') : "None"),
                     fmt::arg("statements", python_statements(parts)));
}

constexpr std::string_view django_template =
    R"py("""Create or upgrade outferry's schema. Written by `outferry init --print --format django`."""

from django.db import migrations

{statements}


class Migration(migrations.Migration):
    dependencies = [{after}]
    # Going back keeps the schema, which may hold unsent events. The statements can run again.
    operations = [migrations.RunSQL(STATEMENTS, migrations.RunSQL.noop, hints={{"outferry": True}})]
)py";

std::string for_django(const Parts& parts, const Migration& migration) {
  std::string dependency;
  if (migration.after) {
    const auto app_and_name = split(*migration.after, '.');
    dependency = fmt::format(R"(("{}", "{}"))", app_and_name.at(0), app_and_name.at(1));
  }
  return fmt::format(django_template, fmt::arg("after", dependency),
                     fmt::arg("statements", python_statements(parts)));
}

// Whether the text can stand between Python's quotes as it is.
bool is_plain_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  });
}

}  // namespace

std::optional<std::string_view> problem_with_predecessor(MigrationFormat format, std::string_view after) {
  if (format == MigrationFormat::alembic) {
    if (is_plain_name(after)) return std::nullopt;
    return "must be a revision's id, as `alembic heads` shows it";
  }
  if (format == MigrationFormat::django) {
    const auto app_and_name = split(after, '.');
    if (app_and_name.size() == 2 && std::ranges::all_of(app_and_name, is_plain_name)) return std::nullopt;
    return "must be APP.MIGRATION, such as shop.0007_order_state";
  }
  return "goes with --format alembic or django; other tools take the order from the file's name or place";
}

std::string migration_file(MigrationFormat format, const Migration& migration) {
  const Parts parts = split_script(migration.script, migration.name);
  switch (format) {
    case MigrationFormat::sql:
    case MigrationFormat::flyway:
      break;
    case MigrationFormat::liquibase:
      return for_liquibase(parts);
    case MigrationFormat::spring:
    case MigrationFormat::prisma:
      return for_simple_splitters(parts);
    case MigrationFormat::alembic:
      return for_alembic(parts, migration);
    case MigrationFormat::django:
      return for_django(parts, migration);
    case MigrationFormat::goose:
      return for_goose(parts);
  }
  return migration.script;
}

}  // namespace outferry::cli

#include "databases/sql/inbox.hpp"

#include "databases/sql/schema.hpp"
#include "support/error.hpp"

namespace outferry::sql {
namespace {

constexpr std::string_view end_of_inbox = "-- The inbox alone ends here.";
constexpr std::int64_t rows_per_delete = 5000;

Statement of_consumer(const OldClaims& claims) {
  return claims.consumer ? Statement("consumer = ?", *claims.consumer) : Statement("1 = 1");
}

std::int64_t cutoff_us(Connection& connection, const OldClaims& claims) {
  return connection.run("SELECT {now}").value().number - claims.older_than.count();
}

}  // namespace

std::string inbox_script(const Database& database) {
  std::string script;
  for (const auto& migration : database.migrations()) {
    const auto end = migration.content.find(end_of_inbox);
    if (end != std::string_view::npos) script += migration.content.substr(0, end);
  }
  return script;
}

void install_inbox(const Database& database) { apply_script(database, inbox_script(database)); }

void require_inbox(Connection& connection) {
  try {
    connection.run("SELECT 1 FROM {inbox} WHERE 1 = 0");
  } catch (const ConfigError& error) {
    throw ConfigError("{}; `outferry init --inbox` creates the inbox", error.what());
  }
}

std::int64_t count_claims(Connection& connection, const OldClaims& claims) {
  const Statement count("SELECT count(*) FROM {inbox} WHERE ? AND claimed_us < ?", of_consumer(claims),
                        cutoff_us(connection, claims));
  return connection.run(count).value().number;
}

std::int64_t prune_claims(Connection& connection, const OldClaims& claims) {
  const std::int64_t cutoff = cutoff_us(connection, claims);
  std::int64_t pruned = 0;
  while (true) {
    const auto last = connection.run(
        {"SELECT claimed_us FROM {inbox} WHERE ? AND claimed_us < ? ORDER BY claimed_us LIMIT 1 OFFSET ?",
         of_consumer(claims), cutoff, rows_per_delete});
    const std::int64_t end = last.rows.empty() ? cutoff : last.value().number + 1;
    pruned +=
        connection.run({"DELETE FROM {inbox} WHERE ? AND claimed_us < ?", of_consumer(claims), end}).changed;
    if (last.rows.empty()) return pruned;
  }
}

}  // namespace outferry::sql

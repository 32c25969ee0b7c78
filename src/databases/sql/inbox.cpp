#include "databases/sql/inbox.hpp"

#include <algorithm>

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

// Of claims that have one time, as those of one statement do.
std::int64_t delete_some(Connection& connection, const Statement& tied) {
  const auto first = connection.run(
      {"SELECT consumer, id FROM {inbox} WHERE ? ORDER BY consumer, id LIMIT ?", tied, rows_per_delete});
  if (first.rows.empty()) return 0;
  const auto consumer = first.value().text;
  const auto last =
      std::find_if(first.rows.rbegin(), first.rows.rend(), [&](Row row) { return row[0].text == consumer; });
  const std::int64_t deleted =
      connection
          .run({"DELETE FROM {inbox} WHERE ? AND consumer = ? AND id <= ?", tied, consumer, (*last)[1].text})
          .changed;
  // SQLite lets an id be bytes, which no text reaches.
  return deleted > 0 ? deleted : connection.run({"DELETE FROM {inbox} WHERE ?", tied}).changed;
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

// In short batches, since a delete holds SQLite's one write lock.
std::int64_t prune_claims(Connection& connection, const OldClaims& claims) {
  const std::int64_t cutoff = cutoff_us(connection, claims);
  std::int64_t pruned = 0;
  while (true) {
    const auto next = connection.run(
        {"SELECT claimed_us FROM {inbox} WHERE ? AND claimed_us < ? ORDER BY claimed_us LIMIT 1 OFFSET ?",
         of_consumer(claims), cutoff, rows_per_delete});
    const std::int64_t end = next.rows.empty() ? cutoff : next.value().number;
    const std::int64_t older =
        connection.run({"DELETE FROM {inbox} WHERE ? AND claimed_us < ?", of_consumer(claims), end}).changed;
    pruned += older;
    if (next.rows.empty()) return pruned;
    if (older == 0) pruned += delete_some(connection, {"? AND claimed_us = ?", of_consumer(claims), end});
  }
}

}  // namespace outferry::sql

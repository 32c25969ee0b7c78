#include "databases/sql/inbox.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace outferry::sql {
namespace {

// A delete holds SQLite's only write lock, so each is kept short.
constexpr std::int64_t rows_per_delete = 5000;

Statement of_consumer(const OldClaims& claims) {
  return claims.consumer ? Statement("consumer = ?", *claims.consumer) : Statement("1 = 1");
}

class SqlInbox final : public Inbox {
 public:
  explicit SqlInbox(Connection& connection) : connection_(connection) {}

  std::int64_t count(const OldClaims& claims) override {
    require_inbox();
    return connection_.select_number(
        {"SELECT count(*) FROM {inbox} WHERE ? AND claimed_us < ?", of_consumer(claims), cutoff_us(claims)});
  }

  std::int64_t prune(const OldClaims& claims) override {
    require_inbox();
    const std::int64_t cutoff = cutoff_us(claims);
    std::int64_t pruned = 0;
    while (true) {
      const auto next = connection_.run(
          {"SELECT claimed_us FROM {inbox} WHERE ? AND claimed_us < ? ORDER BY claimed_us LIMIT 1 OFFSET ?",
           of_consumer(claims), cutoff, rows_per_delete});
      const std::int64_t end = next.rows.empty() ? cutoff : next.value().number;
      const std::int64_t older =
          connection_.run({"DELETE FROM {inbox} WHERE ? AND claimed_us < ?", of_consumer(claims), end})
              .changed;
      pruned += older;
      if (next.rows.empty()) return pruned;
      if (older == 0) pruned += delete_some({"? AND claimed_us = ?", of_consumer(claims), end});
    }
  }

 private:
  void require_inbox() {
    try {
      connection_.run("SELECT 1 FROM {inbox} WHERE 1 = 0");
    } catch (const ConfigError& error) {
      throw ConfigError("{}; `outferry init --inbox` creates the inbox", error.what());
    }
  }

  std::int64_t cutoff_us(const OldClaims& claims) {
    return connection_.select_number("SELECT {now}") - claims.older_than.count();
  }

  // Deletes one batch of claims that all have the same time, as the claims of one statement do.
  std::int64_t delete_some(const Statement& tied) {
    const auto first = connection_.run(
        {"SELECT consumer, id FROM {inbox} WHERE ? ORDER BY consumer, id LIMIT ?", tied, rows_per_delete});
    if (first.rows.empty()) return 0;
    const auto consumer = first.rows[0]["consumer"].text;
    const Row last = *std::find_if(first.rows.rbegin(), first.rows.rend(),
                                   [&](Row row) { return row["consumer"].text == consumer; });
    const Statement up_to_last("DELETE FROM {inbox} WHERE ? AND consumer = ? AND id <= ?", tied, consumer,
                               last["id"].text);
    const std::int64_t deleted = connection_.run(up_to_last).changed;
    // SQLite lets an id be bytes, which sort after all text, so the comparison above can miss every row.
    return deleted > 0 ? deleted : connection_.run({"DELETE FROM {inbox} WHERE ?", tied}).changed;
  }

  Connection& connection_;
};

}  // namespace

std::unique_ptr<Inbox> make_inbox(Connection& connection) { return std::make_unique<SqlInbox>(connection); }

}  // namespace outferry::sql

#include "databases/database.hpp"

#include <utility>

#include "databases/sqlite/connection.hpp"
#include "databases/sqlite/cursor.hpp"
#include "databases/sqlite/event_table.hpp"
#include "databases/sqlite/table_engine.hpp"
#include "databases/table/marking_source.hpp"
#include "sqlite_additions.hpp"
#include "sqlite_migrations.hpp"
#include "support/error.hpp"

namespace outferry::sqlite {
namespace {

// In other versions, a checkpoint that races with another connection's write can lose committed pages.
bool has_wal_reset_fix(int version) {
  return version >= 3051003 || (version >= 3050007 && version < 3051000) ||
         (version >= 3044006 && version < 3045000);
}

class SqliteDatabase final : public Database {
 public:
  explicit SqliteDatabase(std::string path) : path_(std::move(path)) {}

  std::string describe() const override { return "sqlite:" + path_; }

  std::unique_ptr<sql::Connection> connect(const sql::ConnectOptions& options) const override {
    return std::make_unique<Connection>(path_, options);
  }

  std::span<const Embedded> migrations() const override { return embedded_migrations; }
  std::span<const Embedded> additions() const override { return embedded_additions; }

  std::optional<std::string> find_remedy(sql::Connection& connection, const ColumnUse& use) const override {
    const auto found = connection.run(
        {"SELECT 1 FROM pragma_table_info('outferry_' || ?) WHERE name = ?", use.table, use.column});
    return found.rows.empty() ? std::optional("run `outferry init`") : std::nullopt;
  }

  std::string_view sinks_table() const override { return "sinks"; }

  std::vector<std::string> check(sql::Connection& connection) const override {
    // Fails if the file is read-only.
    connection.run("DELETE FROM {intents} WHERE 0");
    std::vector<std::string> warnings;
    if (connection.run("PRAGMA journal_mode").value().text != "wal") {
      warnings.emplace_back(
          "the database is not in WAL mode, so the relay's reads delay the application's commits; run "
          "`PRAGMA "
          "journal_mode = WAL`");
    }
    if (!has_wal_reset_fix(sqlite3_libversion_number())) {
      warnings.push_back(
          fmt::format("SQLite {} has a rare bug that can corrupt a WAL database with two writers; use 3.51.3 "
                      "or later (or "
                      "3.50.7, 3.44.6) here and in the application",
                      sqlite3_libversion()));
    }
    return warnings;
  }

  std::unique_ptr<Source> source(Options& options) const override {
    if (options.choice("mode", {"poll", "cdc"}) == 1) options.refuse("mode", "can be cdc only on PostgreSQL");
    options.boolean("bell");  // there is none, but a config may set it for all pipelines
    if (auto marking = table::take_marking_source(*this, table_engine(), options)) return marking;
    return make_cursor_source(path_);
  }

  const EventTable* event_table() const override { return &event_table_; }

 private:
  std::string path_;
  SqliteEventTable event_table_;
};

std::unique_ptr<Database> parse(std::string_view url) {
  auto path = url.substr(url.find(':') + 1);
  if (path.starts_with("//")) path.remove_prefix(2);
  if (path.empty() || path == ":memory:") throw ConfigError("sqlite: needs a file, as in sqlite:app.db");
  return std::make_unique<SqliteDatabase>(std::string(path));
}

}  // namespace

DatabaseKind kind() { return {{"sqlite"}, parse}; }

}  // namespace outferry::sqlite

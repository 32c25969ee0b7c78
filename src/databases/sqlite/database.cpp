#include <utility>

#include "databases/sql/sql_database.hpp"
#include "databases/sqlite/address.hpp"
#include "databases/sqlite/connection.hpp"
#include "databases/sqlite/cursor.hpp"
#include "databases/sqlite/dialect.hpp"
#include "databases/sqlite/remedy.hpp"
#include "databases/sqlite/table_engine.hpp"
#include "sqlite_additions.hpp"
#include "sqlite_migrations.hpp"
#include "store/sql/privileges.hpp"
#include "support/error.hpp"

namespace outferry::sqlite {
namespace {

// Whether this SQLite has the fix for a checkpoint that races with another connection's write and loses
// committed pages.
bool has_wal_reset_fix(int version) {
  return version >= 3051003 || (version >= 3050007 && version < 3051000) ||
         (version >= 3044006 && version < 3045000);
}

class SqliteDatabase final : public sql::SqlDatabase {
 public:
  explicit SqliteDatabase(Address address)
      : SqlDatabase({embedded_migrations, embedded_additions}),
        path_(std::move(address.path)),
        notes_(std::move(address.notes)) {}

  std::string describe() const override { return "sqlite:" + path_; }
  std::vector<std::string> notes() const override { return notes_; }

  std::unique_ptr<sql::Connection> open_connection(const ConnectOptions& options) const override {
    return std::make_unique<Connection>(path_, options);
  }

  std::optional<std::string> find_remedy(sql::Connection& connection,
                                         const sql::ColumnUse& use) const override {
    return find_column_remedy(connection, use);
  }

  bool has_table_of_sinks() const override { return true; }

  std::vector<std::string> check(sql::Connection& connection) const override {
    // Fails if the file is read-only.
    sql::require_ledger_privileges(connection);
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

  sql::SourceFactory take_source_factory(Options& options) const override {
    sql::require_plain_polling(options);
    return take_polling_source(options, table_engine(), [this](sql::Connection& connection) {
      return open_cursor_source(connection, path_);
    });
  }

 private:
  std::string path_;
  std::vector<std::string> notes_;
};

std::unique_ptr<Database> parse(const dsn::ConnectionString& url) {
  return std::make_unique<SqliteDatabase>(Address(url));
}

}  // namespace

DatabaseKind kind() { return {&url_dialect(), parse, sql::common_source_settings(), "sqlite:PATH"}; }

}  // namespace outferry::sqlite

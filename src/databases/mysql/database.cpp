#include <algorithm>

#include "databases/mysql/cursor.hpp"
#include "databases/mysql/dialect.hpp"
#include "databases/mysql/remedy.hpp"
#include "databases/mysql/servers.hpp"
#include "databases/mysql/table_engine.hpp"
#include "databases/sql/sql_database.hpp"
#include "mysql_additions.hpp"
#include "mysql_migrations.hpp"
#include "store/sql/privileges.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::mysql {
namespace {

// Takes a version such as "8.0.36" or "10.11.6-MariaDB".
bool is_supported(std::string_view version) {
  std::vector<std::int64_t> numbers;
  for (const auto part : split(version.substr(0, version.find('-')), '.')) {
    numbers.push_back(parse_integer(part).value_or(0));
  }
  const bool is_mariadb = version.find("MariaDB") != std::string_view::npos;
  return numbers >= (is_mariadb ? std::vector<std::int64_t>{10, 6} : std::vector<std::int64_t>{8, 0, 13});
}

class MysqlDatabase final : public sql::SqlDatabase {
 public:
  explicit MysqlDatabase(const dsn::ConnectionString& url)
      : SqlDatabase({embedded_migrations, embedded_additions}), address_(url) {}

  std::string describe() const override { return address_.describe(); }
  std::vector<std::string> notes() const override { return address_.notes(); }

  std::unique_ptr<sql::Connection> open_connection(const ConnectOptions& options) const override {
    return mysql::connect(address_, options);
  }

  std::optional<std::string> find_remedy(sql::Connection& connection,
                                         const sql::ColumnUse& use) const override {
    return find_column_remedy(connection, use);
  }

  std::vector<std::string> check(sql::Connection& connection) const override {
    const auto server = connection.run(
        "SELECT VERSION() AS version, @@log_bin AND @@binlog_format = 'STATEMENT' AS logs_statements");
    if (!is_supported(server.rows[0]["version"].text)) {
      throw ConfigError("{} is too old; outferry needs MySQL 8.0.13 or MariaDB 10.6", describe());
    }
    if (server.rows[0]["logs_statements"].is_true()) {
      throw ConfigError(
          "{} logs statements, which rules out READ COMMITTED; set binlog_format to ROW or MIXED",
          describe());
    }
    sql::require_ledger_privileges(connection);
    require_one_server(address_, dynamic_cast<const Connection&>(connection));
    return {};
  }

  sql::SourceFactory take_source_factory(Options& options) const override {
    sql::require_plain_polling(options);
    return take_polling_source(options, table_engine(), [this](sql::Connection& connection) {
      return open_cursor_source(connection, address_);
    });
  }

 private:
  Address address_;
};

std::unique_ptr<Database> parse(const dsn::ConnectionString& url) {
  return std::make_unique<MysqlDatabase>(url);
}

}  // namespace

DatabaseKind kind() { return {&url_dialect(), parse, sql::common_source_settings(), "mysql://..."}; }

}  // namespace outferry::mysql

#include "databases/database.hpp"

#include <algorithm>

#include "databases/mysql/connection.hpp"
#include "databases/mysql/cursor.hpp"
#include "databases/mysql/event_table.hpp"
#include "databases/mysql/table_engine.hpp"
#include "databases/table/marking_source.hpp"
#include "mysql_additions.hpp"
#include "mysql_migrations.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::mysql {
namespace {

// "8.0.36" or "10.11.6-MariaDB".
bool is_supported(std::string_view version) {
  std::vector<std::int64_t> numbers;
  for (const auto part : split(version.substr(0, version.find('-')), '.')) {
    numbers.push_back(parse_integer(part).value_or(0));
  }
  const bool is_mariadb = version.find("MariaDB") != std::string_view::npos;
  return numbers >= (is_mariadb ? std::vector<std::int64_t>{10, 6} : std::vector<std::int64_t>{8, 0, 13});
}

// Privileges are checked even when no row matches.
void require_privileges(sql::Connection& connection) {
  for (const char* name : {"{leases}", "{parked}"}) {
    const sql::Statement table(name);
    connection.run({"INSERT INTO ? SELECT * FROM ? WHERE FALSE", table, table});
    connection.run({"UPDATE ? SET shard = shard WHERE FALSE", table});
  }
  connection.run("DELETE FROM {parked} WHERE FALSE");
  connection.run("DELETE FROM {intents} WHERE FALSE");
}

class MysqlDatabase final : public Database {
 public:
  explicit MysqlDatabase(std::string_view url) : address_(url) {}

  std::string describe() const override { return address_.describe(); }

  std::unique_ptr<sql::Connection> connect(const sql::ConnectOptions& options) const override {
    return mysql::connect(address_, options);
  }

  std::span<const Embedded> migrations() const override { return embedded_migrations; }
  std::span<const Embedded> additions() const override { return embedded_additions; }

  std::optional<std::string> find_remedy(sql::Connection& connection, const ColumnUse& use) const override {
    // The catalog hides the columns on which the user has no privilege, so they look missing.
    const auto visible = connection.run(
        {"SELECT column_name, privileges FROM information_schema.columns WHERE table_schema = DATABASE() "
         "AND table_name = ?",
         fmt::format("outferry_{}", use.table)});
    const auto column = std::ranges::find(visible.rows, use.column, [](sql::Row row) { return row[0].text; });
    const auto is_granted = [&](sql::Row row) {
      return contains_any(row[1].text, {lowercase(use.privilege)});
    };
    if (column != visible.rows.end() && is_granted(*column)) return std::nullopt;
    const auto account = connection.run("SELECT CURRENT_USER()").value().string();
    const auto at = account.rfind('@');
    const auto grant = fmt::format("GRANT {} ON outferry_{} TO '{}'@'{}';", use.privilege, use.table,
                                   account.substr(0, at), account.substr(at + 1));
    if (column != visible.rows.end()) return "run: " + grant;
    return "run `outferry init` or, if that has been done: " + grant;
  }

  std::vector<std::string> check(sql::Connection& connection) const override {
    const auto server = connection.run("SELECT VERSION(), @@log_bin AND @@binlog_format = 'STATEMENT'");
    if (!is_supported(server.value().text)) {
      throw ConfigError("{} is too old; outferry needs MySQL 8.0.13 or MariaDB 10.6", describe());
    }
    if (server.rows[0][1].number != 0) {
      throw ConfigError(
          "{} logs statements, which rules out READ COMMITTED; set binlog_format to ROW or MIXED",
          describe());
    }
    require_privileges(connection);
    return {};
  }

  std::unique_ptr<Source> source(Options& options) const override {
    if (options.choice("mode", {"poll", "cdc"}) == 1) options.refuse("mode", "can be cdc only on PostgreSQL");
    options.boolean("bell");  // there is none, but a config may set it for all pipelines
    if (auto marking = table::take_marking_source(*this, table_engine(), options)) return marking;
    return make_cursor_source(address_);
  }

  const EventTable* event_table() const override { return &event_table_; }

 private:
  Address address_;
  MysqlEventTable event_table_;
};

}  // namespace

DatabaseKind kind() {
  return {{"mysql", "mariadb"}, [](std::string_view url) -> std::unique_ptr<Database> {
            return std::make_unique<MysqlDatabase>(url);
          }};
}

}  // namespace outferry::mysql

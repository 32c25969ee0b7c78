#include <fmt/core.h>

#include "databases/postgres/cdc/slot.hpp"
#include "databases/postgres/cdc/source.hpp"
#include "databases/postgres/common/connection.hpp"
#include "databases/postgres/common/dialect.hpp"
#include "databases/postgres/common/remedy.hpp"
#include "databases/postgres/common/table_engine.hpp"
#include "databases/postgres/polling/cursor_source.hpp"
#include "databases/sql/sql_database.hpp"
#include "postgres_additions.hpp"
#include "postgres_migrations.hpp"
#include "store/sql/privileges.hpp"
#include "support/units.hpp"

namespace outferry::postgres {
namespace {

void require_privileges(sql::Connection& connection) {
  std::vector<sql::TablePrivileges> needed{{"outbox", "SELECT"}, {"incarnation", "SELECT, INSERT"}};
  needed.insert(needed.end(), sql::store_privileges().begin(), sql::store_privileges().end());
  const auto as_row = [](const auto& need) { return sql::Statement("(?, ?)", need.table, need.privileges); };
  const auto missing = connection.run({R"(
      SELECT string_agg(format('GRANT %s ON outferry.%s TO %I;', privileges, name, current_user), ' ')
      FROM (VALUES ?) AS needed (name, privileges)
      WHERE EXISTS (SELECT FROM unnest(string_to_array(privileges, ', ')) AS privilege
                    WHERE NOT has_table_privilege('outferry.' || name, privilege)))",
                                       sql::join(needed, ", ", as_row)});
  if (!missing.value().is_null)
    throw ConfigError("the relay's role lacks privileges; run: {}", missing.value().text);

  // The connection refuses each of these statements if a row policy could hide rows from it.
  const auto as_table = [](const auto& need) {
    return sql::Statement("SELECT FROM ?", sql::own_table(need.table));
  };
  connection.run({"EXPLAIN ?", sql::join(needed, " UNION ALL ", as_table)});
  sql::require_ledger_privileges(connection);
}

std::vector<std::string> old_snapshot_warning(sql::Connection& connection) {
  const auto oldest = connection.run(R"(
      SELECT pid, (date_part('epoch', now() - xact_start) * 1e6)::bigint AS open_us FROM pg_stat_activity
      WHERE datname = current_database() AND backend_type = 'client backend'
        AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL) AND age(coalesce(backend_xmin, backend_xid)) > 1000
      ORDER BY age(coalesce(backend_xmin, backend_xid)) DESC LIMIT 1)");
  if (oldest.rows.empty()) return {};
  const auto open_us = oldest.rows[0]["open_us"].maybe_number();
  return {fmt::format(
      "backend {} has kept a transaction open{}; events still flow, but vacuum waits until it ends",
      oldest.rows[0]["pid"].number, open_us ? " for " + format_duration(Duration(*open_us)) : "")};
}

// The migrations, with md5() replaced in the first, where it only makes the outbox's random id. A server in
// FIPS mode has no MD5, and the file cannot be corrected, because it has been released.
std::span<const Embedded> migrations_without_md5() {
  constexpr std::string_view released = "md5(gen_random_uuid()::text)";
  static const std::string first = [&] {
    std::string text(embedded_migrations[0].content);
    return text.replace(text.find(released), released.size(),
                        "encode(sha256(uuid_send(gen_random_uuid())), 'hex')");
  }();
  static const std::vector<Embedded> migrations = [] {
    std::vector<Embedded> all(std::begin(embedded_migrations), std::end(embedded_migrations));
    all[0].content = first;
    return all;
  }();
  return migrations;
}

class PostgresDatabase final : public sql::SqlDatabase {
 public:
  explicit PostgresDatabase(const dsn::ConnectionString& url)
      : SqlDatabase({migrations_without_md5(), embedded_additions}), address_(url) {}

  std::string describe() const override { return address_.describe(); }
  std::vector<std::string> notes() const override { return address_.notes(); }

  std::unique_ptr<sql::Connection> open_connection(const ConnectOptions& options) const override {
    return std::make_unique<Connection>(address_, options);
  }

  std::optional<std::string> find_remedy(sql::Connection& connection,
                                         const sql::ColumnUse& use) const override {
    return find_column_remedy(connection, use);
  }

  const sql::SlotCleanup* slot_cleanup() const override { return &cdc::slot_cleanup(); }

  std::vector<std::string> check(sql::Connection& connection) const override {
    if (connection.select_number("SELECT current_setting('server_version_num')::int") < 140000) {
      throw ConfigError("{} is too old; outferry needs PostgreSQL 14 or later", describe());
    }
    require_privileges(connection);
    return old_snapshot_warning(connection);
  }

  sql::SourceFactory take_source_factory(Options& options) const override {
    if (sql::mode_setting.take(options) == sql::ReadMode::cdc)
      return cdc::take_source(options, address_, connector());
    cdc::refuse_settings(options);
    const auto use_bell = options.boolean(sql::bell_setting);
    return take_polling_source(options, table_engine(), [this, use_bell](sql::Connection& connection) {
      return std::make_unique<CursorSource>(connection, address_, use_bell);
    });
  }

 private:
  Address address_;
};

std::unique_ptr<Database> parse(const dsn::ConnectionString& url) {
  return std::make_unique<PostgresDatabase>(url);
}

}  // namespace

DatabaseKind kind() {
  return {&url_dialect(), parse, concatenate({sql::common_source_settings(), cdc::declared_settings()}),
          "postgres://..."};
}

}  // namespace outferry::postgres

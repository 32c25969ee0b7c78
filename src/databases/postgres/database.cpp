#include "databases/database.hpp"

#include "databases/postgres/cdc/slot.hpp"
#include "databases/postgres/cdc/source.hpp"
#include "databases/postgres/connection.hpp"
#include "databases/postgres/cursor_source.hpp"
#include "databases/postgres/event_table.hpp"
#include "databases/postgres/table_engine.hpp"
#include "databases/table/marking_source.hpp"
#include "postgres_additions.hpp"
#include "postgres_migrations.hpp"
#include "support/units.hpp"

namespace outferry::postgres {
namespace {

void require_privileges(sql::Connection& connection) {
  const auto missing = connection.run(
      "SELECT string_agg(format('GRANT %s ON outferry.%s TO %I;', privileges, name, current_user), ' ') "
      "FROM (VALUES ('outbox', 'SELECT'), ('incarnation', 'SELECT, INSERT'), "
      "('pipelines', 'SELECT, INSERT, UPDATE'), ('leases', 'SELECT, INSERT, UPDATE'), "
      "('repairs', 'SELECT, UPDATE'), "
      "('parked', 'SELECT, INSERT, UPDATE, DELETE'), ('intents', 'SELECT, DELETE'), "
      "('relays', 'SELECT, INSERT, UPDATE, DELETE'), ('replays', 'SELECT, UPDATE'), "
      "('pruning', 'SELECT, UPDATE')) AS needed (name, "
      "privileges) "
      "WHERE EXISTS (SELECT FROM unnest(string_to_array(privileges, ', ')) AS privilege "
      "WHERE NOT has_table_privilege('outferry.' || name, privilege))");
  if (!missing.value().is_null)
    throw ConfigError("the relay's role lacks privileges; run: {}", missing.value().text);
}

// The connection refuses each of these statements if a row policy could hide rows from it.
void rehearse_ledger(sql::Connection& connection) {
  connection.run(
      "EXPLAIN SELECT FROM {outbox}, {incarnation}, {pipelines}, {repairs}, {relays}, {replays}, {pruning}");
  connection.run("EXPLAIN UPDATE {leases} SET epoch = epoch");
  connection.run("EXPLAIN UPDATE {parked} SET lane = lane");
  connection.run("EXPLAIN DELETE FROM {parked}");
  connection.run("EXPLAIN DELETE FROM {intents}");
}

std::vector<std::string> old_snapshot_warning(sql::Connection& connection) {
  const auto oldest = connection.run(
      "SELECT pid, (date_part('epoch', now() - xact_start) * 1e6)::bigint FROM pg_stat_activity "
      "WHERE datname = current_database() AND backend_type = 'client backend' "
      "AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL) AND age(coalesce(backend_xmin, "
      "backend_xid)) > 1000 "
      "ORDER BY age(coalesce(backend_xmin, backend_xid)) DESC LIMIT 1");
  if (oldest.rows.empty()) return {};
  const sql::Row row = oldest.rows[0];
  return {fmt::format(
      "backend {} has kept a transaction open{}; events still flow, but vacuum waits until it ends",
      row[0].number, row[1].is_null ? "" : " for " + format_duration(Duration(row[1].number)))};
}

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(std::string_view url) : address_(url) {}

  std::string describe() const override { return address_.describe(); }

  std::unique_ptr<sql::Connection> connect(const sql::ConnectOptions& options) const override {
    return std::make_unique<Connection>(address_, options);
  }

  std::span<const Embedded> migrations() const override { return embedded_migrations; }
  std::span<const Embedded> additions() const override { return embedded_additions; }

  std::optional<std::string> find_remedy(sql::Connection& connection, const ColumnUse& use) const override {
    const auto found = connection.run(
        {"SELECT has_column_privilege(attrelid, attnum, ?), quote_ident(current_user) FROM pg_attribute "
         "WHERE attrelid = to_regclass('outferry.' || ?) AND attname = ?",
         use.privilege, use.table, use.column});
    if (found.rows.empty()) return "run `outferry init`";
    if (found.value().number != 0) return std::nullopt;
    return fmt::format("run: GRANT {} ON outferry.{} TO {};", use.privilege, use.table,
                       found.rows[0][1].text);
  }

  void drop_leftovers(sql::Connection& connection, const std::string& pipeline) const override {
    cdc::drop_slots_named_after(connection, pipeline);
  }

  std::vector<std::string> check(sql::Connection& connection) const override {
    if (connection.run("SELECT current_setting('server_version_num')::int").value().number < 140000) {
      throw ConfigError("{} is too old; outferry needs PostgreSQL 14 or later", describe());
    }
    require_privileges(connection);
    rehearse_ledger(connection);
    return old_snapshot_warning(connection);
  }

  std::unique_ptr<Source> source(Options& options) const override {
    if (options.choice("mode", {"poll", "cdc"}) == 1) return cdc::make_source(*this, address_, options);
    cdc::refuse_settings(options);
    const auto use_bell = options.boolean("bell");
    if (auto marking = table::take_marking_source(*this, table_engine(), options)) return marking;
    return std::make_unique<CursorSource>(address_, use_bell);
  }

  const EventTable* event_table() const override { return &postgres::event_table(); }

 private:
  Address address_;
};

}  // namespace

DatabaseKind kind() {
  return {{"postgres", "postgresql"}, [](std::string_view url) -> std::unique_ptr<Database> {
            return std::make_unique<PostgresDatabase>(url);
          }};
}

}  // namespace outferry::postgres

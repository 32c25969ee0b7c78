#include "databases/postgres/cdc/publication.hpp"

#include "support/error.hpp"

namespace outferry::postgres::cdc {
namespace {

// Only inserts are published. They need no replica identity, so the application's updates and deletions work
// as before.
std::string create_statement(std::string_view name, std::string_view table) {
  return fmt::format(
      "CREATE PUBLICATION {} FOR TABLE {} WITH (publish = 'insert', publish_via_partition_root = true);",
      name, table);
}

sql::Statement with_table(const Publication& publication) {
  return {
      R"(
      pg_publication AS p LEFT JOIN pg_publication_rel AS r ON r.prpubid = p.oid AND r.prrelid = to_regclass(?)
      WHERE p.pubname = ?)",
      publication.table, publication.name};
}

// Whether the publication sends every insert whole and under the table's own name, as pg_publication_tables
// lists it. Row filters and column lists are read through to_jsonb(), since PostgreSQL 15 added them.
bool is_complete(sql::Connection& connection, const Publication& publication) {
  return connection.has_rows({R"(
      SELECT 1 FROM ? AND pubinsert AND (puballtables OR r.oid IS NOT NULL)
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL
        AND EXISTS (SELECT FROM pg_publication_tables AS sent
                    WHERE sent.pubname = p.pubname AND format('%I.%I', schemaname, tablename)
                        = (pg_identify_object('pg_class'::regclass, to_regclass(?), 0)).identity))",
                              with_table(publication), publication.table});
}

}  // namespace

sql::Statement Publication::fingerprint() const {
  return {"SELECT concat_ws('.', p.oid, p.xmin, to_regclass(?)::oid, r.oid) FROM ?", table,
          with_table(*this)};
}

void Publication::check(sql::Connection& connection) const {
  if (is_complete(connection, *this)) return;
  if (!is_own) {
    throw ConfigError(
        "publication \"{}\" is missing, or does not have every insert into {} under that table's name; leave "
        "--publication out, or make one like this: {}",
        name, table, create_statement("outferry", table));
  }
  const auto may_create = connection.run({R"(
      SELECT has_database_privilege(current_database(), 'CREATE') AND pg_has_role(relowner, 'usage')
      FROM pg_class WHERE oid = to_regclass(?))",
                                          table});
  if (may_create.value().number != 0) return;
  throw ConfigError(
      "only the owner of {}, with CREATE on the database, can publish it; give --publication outferry after "
      "that "
      "role has run: {}",
      table, create_statement("outferry", table));
}

bool Publication::repair(sql::Connection& connection) const {
  check(connection);
  if (is_complete(connection, *this)) return false;
  connection.run_script(
      fmt::format("DROP PUBLICATION IF EXISTS {}; {}", name, create_statement(name, table)));
  return true;
}

void require_rows_in_log(sql::Connection& connection, const std::string& table) {
  const auto unlogged = connection.run({R"(
      SELECT oid::regclass::text FROM pg_class
      WHERE relkind <> 'p' AND (relkind <> 'r' OR relpersistence <> 'p')
        AND oid IN (SELECT to_regclass(?) UNION SELECT relid FROM pg_partition_tree(to_regclass(?)))
      LIMIT 1)",
                                        table, table});
  if (!unlogged.rows.empty()) {
    throw ConfigError("the log has no rows of {0}; run ALTER TABLE {0} SET LOGGED, or use --mode poll",
                      unlogged.value().text);
  }
  const auto heirs = connection.run({R"(
      SELECT oid::regclass::text FROM pg_inherits JOIN pg_class ON oid = inhrelid
      WHERE inhparent = to_regclass(?) AND NOT relispartition LIMIT 1)",
                                     table});
  if (heirs.rows.empty()) return;
  throw ConfigError(
      "{} inherits from {}, and the log has its rows under its own name; use declarative partitions, or "
      "--mode poll",
      heirs.value().text, table);
}

void drop_own_publication(sql::Connection& connection, const std::string& slot) {
  if (!slot.starts_with("outferry_")) return;
  const auto own = connection.run(
      {"SELECT quote_ident(pubname) FROM pg_publication WHERE pubname = ? AND pg_has_role(pubowner, 'usage')",
       slot});
  if (!own.rows.empty()) connection.run_script("DROP PUBLICATION " + own.value().string());
}

}  // namespace outferry::postgres::cdc

#include "databases/postgres/common/table_engine.hpp"

#include <fmt/core.h>

#include "databases/postgres/common/log_position.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::postgres {
namespace {

using sql::Raw;
using table::Column;
using table::Inspection;
using table::Kind;

Kind kind_of(std::string_view type) {
  static const std::map<std::string_view, Kind> kinds{
      {"int2", Kind::integer},    {"int4", Kind::integer},     {"int8", Kind::integer},
      {"bool", Kind::boolean},    {"uuid", Kind::uuid},        {"text", Kind::text},
      {"varchar", Kind::text},    {"bpchar", Kind::text},      {"citext", Kind::text},
      {"json", Kind::json},       {"jsonb", Kind::json},       {"bytea", Kind::binary},
      {"date", Kind::local_time}, {"timestamptz", Kind::time}, {"timestamp", Kind::local_time}};
  const auto found = kinds.find(type);
  return found != kinds.end() ? found->second : Kind::other;
}

void add_columns(Inspection& inspection, sql::Connection& connection, std::int64_t oid) {
  const auto columns = connection.run({R"(
      SELECT a.attname::text AS name, format_type(a.atttypid, a.atttypmod) AS type,
             coalesce(base.typname, t.typname)::text AS base_type, NOT a.attnotnull AS is_nullable,
             s.seqrelid::regclass::text AS sequence, s.seqcache > 1 AS is_cached,
             s.seqincrement = 1 AND NOT s.seqcycle AS counts_by_one
      FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
      LEFT JOIN LATERAL (
        SELECT * FROM pg_sequence WHERE seqrelid IN (
          SELECT objid FROM pg_depend
          WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = a.attrelid
            AND refobjsubid = a.attnum AND deptype = 'i'
          UNION ALL
          SELECT d.refobjid FROM pg_attrdef f
          JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
          WHERE f.adrelid = a.attrelid AND f.adnum = a.attnum) LIMIT 1) s ON true
      WHERE a.attrelid = ?::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)",
                                       oid});
  for (const sql::Row row : columns.rows) {
    const Kind kind = kind_of(row["base_type"].text);
    const bool is_sequence = kind == Kind::integer && !row["sequence"].is_null;
    inspection.table.columns.push_back(
        {row["name"].string(), row["type"].string(), kind, is_sequence, row["is_nullable"].is_true()});
    // Only a sequence that counts by one is relied on. A larger step means that the application hands out the
    // numbers in between.
    if (is_sequence && row["counts_by_one"].is_true()) {
      inspection.sequences[row["name"].string()] = {row["sequence"].string(), row["is_cached"].is_true()};
    }
  }
}

void append_element(std::string& array, std::string_view prefix, std::string_view text) {
  array.append(array.empty() ? "{\"" : ",\"").append(prefix);
  for (const char c : text) array.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
  array += '"';
}

class PostgresEngine final : public table::Engine {
 public:
  std::optional<Inspection> inspect(sql::Connection& connection, const TableName& name) const override {
    const auto found = connection.run({R"(
        SELECT c.oid::bigint AS oid, n.nspname::text AS schema, c.relname::text AS name, c.relkind::text AS kind,
               c.relname = w.name AND w.schema IN ('', n.nspname) AS is_exact
        FROM (VALUES (?, ?)) w (schema, name)
        JOIN pg_class c ON c.relname IN (w.name, lower(w.name))
                        OR c.relkind IN ('r', 'p') AND lower(c.relname::text) = lower(w.name)
        JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE CASE w.schema WHEN '' THEN pg_table_is_visible(c.oid) ELSE lower(n.nspname::text) = lower(w.schema) END
        ORDER BY is_exact DESC)",
                                       name.schema, name.name});
    if (found.rows.empty() || (found.rows.size() > 1 && !found.rows[0]["is_exact"].is_true()))
      return std::nullopt;
    const sql::Row row = found.rows[0];
    if (row["kind"].text != "r" && row["kind"].text != "p") {
      throw ConfigError("{} is not a table; give --table the table behind it", name.text());
    }
    // Rows with one created_at come from one transaction, and cmin counts its statements.
    Inspection inspection{.table = {{row["schema"].string(), row["name"].string()}},
                          .tie_break = "t.cmin::text::bigint, t.ctid",
                          .is_partitioned = row["kind"].text == "p"};
    add_columns(inspection, connection, row["oid"].number);
    add_indexes(inspection, connection.run({R"(
        SELECT i.indexrelid::text AS index_name, a.attname::text AS column_name,
               i.indisunique AND a.attnotnull AS is_unique, pg_get_expr(i.indpred, i.indrelid) AS predicate
        FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) n
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
        WHERE i.indrelid = ?::oid AND i.indisvalid ORDER BY i.indisprimary DESC, i.indexrelid, n)",
                                            row["oid"].number}));
    return inspection;
  }

  // Writers are found by their lock on the sequence, which nextval() holds until the transaction ends. They
  // are unknown while a prepared transaction holds it, because preparing changes a transaction's name.
  std::optional<std::set<std::string>> writers(sql::Connection& connection,
                                               const table::Sequence& sequence) const override {
    const auto locks = connection.run({R"(
        SELECT virtualtransaction, pid FROM pg_locks
        WHERE relation = ?::regclass AND mode = 'RowExclusiveLock'
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
                                       sequence.name});
    std::set<std::string> writers;
    for (const sql::Row row : locks.rows) {
      if (row["pid"].is_null) return std::nullopt;
      writers.insert(row["virtualtransaction"].string());
    }
    return writers;
  }

  std::string read(const Column& column, Reading reading) const override {
    const auto value = reference(column);
    if (reading == Reading::bytes) return value + (column.kind == Kind::binary ? "::bytea" : "::text");
    if (reading == Reading::key_part) return key_part(column);
    if (column.kind == Kind::integer) {
      return reading == Reading::time ? table::epoch_to_microseconds(value + "::bigint") : value + "::text";
    }
    if (reading == Reading::time) return value + "::timestamptz";
    return fmt::format("encode({}_send({}), 'hex')", column.kind == Kind::time ? "timestamptz" : "timestamp",
                       value);
  }

  std::string length_of(std::string_view bytes) const override {
    return fmt::format("octet_length({})::bigint", bytes);
  }

  // The E form means the same whatever standard_conforming_strings is.
  std::string literal(std::string_view text) const override {
    if (text.find('\\') == std::string_view::npos) return Engine::literal(text);
    return "E" + Engine::literal(doubling(text, '\\'));
  }

  // Keys are passed as array literals, because an array is parsed once, and searched by hash, only if it is a
  // literal.
  sql::Statement has_key(std::span<const Column> columns, std::span<const table::Key> keys) const override {
    const auto array_of = [&](const Column& column) -> sql::Statement {
      std::string array;
      for (const table::Key& key : keys) {
        const auto& part = key[&column - columns.data()];
        append_element(array, part.type == table::KeyPart::Type::binary ? "\\\\x" : "", part.value);
      }
      return {"?::?[]", Raw{literal(array + '}')}, Raw{column.type}};
    };
    if (columns.size() == 1) return {"? = ANY (?)", Raw{reference(columns[0])}, array_of(columns[0])};
    return {"(?) IN (SELECT * FROM unnest(?))",
            sql::join(columns, ", ", [](const Column& column) { return Raw{reference(column)}; }),
            sql::join(columns, ", ", array_of)};
  }

  sql::Statement is_among(std::string_view text, std::span<const std::string_view> row_ids) const override {
    std::string array;
    for (const auto row_id : row_ids) append_element(array, "", row_id);
    return {"? = ANY (?::text[])", Raw{std::string(text)}, Raw{literal(array + '}')}};
  }

  bool is_log_position(std::string_view position) const override { return LogPosition::is_one(position); }

  std::string index_statement(const Inspection& inspection, const Column& order, const Column* marker,
                              std::string_view pending) const override {
    return fmt::format("CREATE INDEX {}ON {} ({}){}{};", inspection.is_partitioned ? "" : "CONCURRENTLY ",
                       table::sql_name(inspection.table.name), table::sql_name(order.name),
                       marker != nullptr ? " WHERE " : "", pending);
  }

  std::string order_advice(const Inspection& inspection, std::string_view new_column) const override {
    return fmt::format("when no row is unpublished, run: ALTER TABLE {} ADD COLUMN {} bigserial;",
                       table::sql_name(inspection.table.name), new_column);
  }

  Traits traits() const override {
    return {.rows_per_statement = 4096,
            .now = "clock_timestamp()",
            .delete_prefix = "DELETE",
            .fence = "OFFSET 0"};
  }

 private:
  // JSON writes times the same whatever DateStyle is.
  static std::string key_part(const Column& column) {
    const auto value = reference(column);
    const auto text = [](std::string_view of) {
      return fmt::format("'t' || encode(convert_to({}, 'UTF8'), 'hex')", of);
    };
    switch (column.kind) {
      case Kind::integer:
        return fmt::format("'i' || {}::text", value);
      case Kind::uuid:
        return fmt::format("'p' || {}::text", value);
      case Kind::binary:
        return fmt::format("'b' || encode({}, 'hex')", value);
      case Kind::time:
        return text(fmt::format("btrim(to_json({} AT TIME ZONE 'UTC')::text, '\"') || 'Z'", value));
      case Kind::local_time:
        return text(fmt::format("btrim(to_json({})::text, '\"')", value));
      default:
        return text(value + "::text");
    }
  }
};

}  // namespace

const table::Engine& table_engine() {
  static const PostgresEngine engine;
  return engine;
}

}  // namespace outferry::postgres

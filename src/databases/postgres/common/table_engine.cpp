#include "databases/postgres/common/table_engine.hpp"

#include <fmt/core.h>

#include <cctype>
#include "databases/postgres/common/column_types.hpp"
#include "databases/postgres/common/log_position.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::postgres {
namespace {

using sql::Raw;
using table::Column;
using table::Inspection;
using table::Kind;
using table::TimeFormat;

void add_columns(Inspection& inspection, sql::Connection& connection, std::int64_t oid) {
  const auto columns = connection.run({R"(
      SELECT a.attname::text AS name, format_type(a.atttypid, a.atttypmod) AS type,
             t.oid::bigint AS type_id, output.proname::text AS output, NOT a.attnotnull AS is_nullable,
             (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
              WHERE adrelid = a.attrelid AND adnum = a.attnum) AS default_value,
             s.seqrelid::regclass::text AS sequence, s.seqcache > 1 AS is_cached,
             s.seqincrement = 1 AND NOT s.seqcycle AS counts_by_one
      FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_proc output ON output.oid = t.typoutput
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
    Column& column = inspection.table.columns.emplace_back(
        Column{.name = row["name"].string(),
               .type = row["type"].string(),
               .is_nullable = row["is_nullable"].is_true(),
               .default_value = table::default_from(row["default_value"].maybe_text()),
               .type_id = row["type_id"].number});
    set_kind(column, row["output"].text);
    column.is_sequence = column.kind == Kind::integer && !row["sequence"].is_null;
    // Only a sequence that counts by one is relied on. A larger step means that the application hands out the
    // numbers in between.
    if (column.is_sequence && row["counts_by_one"].is_true()) {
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
    Inspection inspection{.table = {{row["schema"].string(), row["name"].string()}, "postgres"},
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

  std::string read(const Column& column, Form form) const override {
    if (form == Form::bytes) return bytes_of(column);
    if (form == Form::key_part) return key_part(column);
    if (column.kind == Kind::integer) return reference(column) + "::text";
    return fmt::format("encode({}_send({}), 'hex')", column.kind == Kind::time ? "timestamptz" : "timestamp",
                       reference(column));
  }

  std::string has_its_type(const Column& column) const override {
    return fmt::format("pg_typeof({})::oid = {}", reference(column), column.type_id);
  }

  std::optional<std::string> stored_size(const Inspection& /*table*/, const Column& column) const override {
    if (column.kind != Kind::large_object) return std::nullopt;
    // 262144 opens an object for reading, and 2 seeks from its end.
    return fmt::format(R"(
        CASE WHEN EXISTS (SELECT FROM pg_largeobject_metadata AS object WHERE object.oid = {0})
             THEN lo_lseek64(lo_open({0}, 262144), 0, 2) WHEN {0} IS NOT NULL THEN -1 END)",
                       reference(column));
  }

  // A time that RFC 3339 cannot write, such as infinity, is no time.
  std::string time_of(const Column& column, const TimeFormat& format) const override {
    const auto value = reference(column);
    if (column.kind == Kind::integer) {
      return fmt::format("(timestamptz 'epoch' + ({}) * interval '1 microsecond')",
                         format.epoch_to_microseconds(value + "::bigint"));
    }
    const bool is_zoned = column.kind == Kind::time;
    return fmt::format("CASE WHEN {0} >= '0001-01-01{1}' AND {0} < '10000-01-01{1}' THEN {2} END", value,
                       is_zoned ? " UTC" : "",
                       is_zoned || format.zone.empty()
                           ? value + "::timestamptz"
                           : fmt::format("{}::timestamp AT TIME ZONE {}", value, zone_of(format)));
  }

  // The header is found by a pattern, since one row's bad JSON or impossible date would fail a cast, and the
  // whole scan with it. For that reason too the day of the month is added apart.
  std::string time_of_header(const Column& headers, std::string_view name) const override {
    std::string pattern = "(?i)\"";
    for (const char c : name)
      pattern.append(std::ispunct(static_cast<unsigned char>(c)) != 0 ? 1 : 0, '\\') += c;
    pattern += R"("\s*(?::|=>)\s*"([1-9]\d{3}-(?:0[1-9]|1[0-2])-)(\d\d))"
               R"(([T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,20})?)?)"
               R"( ?(?:Z|UTC|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)))";
    pattern += '"';
    return fmt::format(R"(
        (SELECT (part[1] || '01' || part[3])::timestamptz + (part[2]::int - 1) * interval '24 hours'
         FROM regexp_match({}, {}) AS part))",
                       headers.kind == Kind::binary ? fmt::format("encode({}, 'escape')", reference(headers))
                                                    : reference(headers) + "::text",
                       literal(pattern));
  }

  std::string now_for(const Column& column, const TimeFormat& format) const override {
    if (column.kind == Kind::integer) return Engine::now_for(column, format);
    if (column.kind == Kind::time) return "statement_timestamp()";
    return format.zone.empty() ? "statement_timestamp()::timestamp"
                               : fmt::format("(statement_timestamp() AT TIME ZONE {})", zone_of(format));
  }

  // Only the listed names are taken, since the server also reads UTC+2, as two hours west of Greenwich.
  void require_zone(sql::Connection& connection, const TimeFormat& format) const override {
    if (format.zone.empty() || format.has_offset() ||
        connection.has_rows({"SELECT 1 FROM pg_timezone_names WHERE lower(name) = lower(?)", format.zone}))
      return;
    throw ConfigError(
        "the database knows no zone \"{}\"; set time_zone to an offset such as +02:00, or to a "
        "name from pg_timezone_names",
        format.zone);
  }

  std::string own_zone(sql::Connection& connection) const override {
    return connection
        .run(R"(
        SELECT CASE WHEN date_part('timezone', now()) <> 0 OR date_part('timezone', now() + '6 months') <> 0
                    THEN current_setting('TimeZone') END)")
        .value()
        .string();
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
            .now_us = "(date_part('epoch', statement_timestamp()) * 1e6)::bigint",
            .delete_prefix = "DELETE",
            .fence = "OFFSET 0",
            .has_large_objects = true};
  }

 private:
  // An offset is written as an interval, because as text it would count westwards.
  std::string zone_of(const TimeFormat& format) const {
    return (format.has_offset() ? "interval " : "") + literal(format.zone);
  }

  // The text is that of the type's output function in UTC, which is what the log has. For a few types a cast
  // gives another.
  static std::string bytes_of(const Column& column) {
    const auto value = reference(column);
    switch (column.kind) {
      case Kind::binary:
        return value + "::bytea";
      case Kind::large_object:
        return fmt::format("lo_get({})", value);
      case Kind::time:
        return fmt::format(R"(regexp_replace(({} AT TIME ZONE 'UTC')::text, '([0-9])( BC)?$', E'\\1+00\\2'))",
                           value);
      case Kind::scalar:
        return fmt::format("CASE WHEN {0} IS NOT NULL THEN format('%s', {0}) END", value);
      default:
        return value + "::text";
    }
  }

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

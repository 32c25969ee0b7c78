#include "databases/mysql/table_engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::mysql {
namespace {

using table::Column;
using table::Inspection;
using table::Kind;
using table::TimeFormat;

Kind kind_of(std::string_view type) {
  if ((type.ends_with("int") && !type.ends_with("point")) || type == "bit") return Kind::integer;
  if (type.ends_with("char") || type.ends_with("text")) return Kind::text;
  if (type.ends_with("binary") || type.ends_with("blob")) return Kind::binary;
  if (type == "datetime" || type == "date") return Kind::local_time;
  constexpr std::string_view scalars[] = {"enum", "set",  "decimal", "float", "double",
                                          "time", "year", "inet4",   "inet6"};
  if (std::ranges::count(scalars, type) > 0) return Kind::scalar;
  return type == "timestamp" ? Kind::time
         : type == "json"    ? Kind::json
         : type == "uuid"    ? Kind::uuid
                             : Kind::other;
}

// Quotes a name for statements that the user will run, whose session may not have ANSI_QUOTES.
std::string backticked(std::string_view identifier) { return enclosed(identifier, '`'); }

std::string backticked(const TableName& name) {
  return (name.schema.empty() ? "" : backticked(name.schema) + ".") + backticked(name.name);
}

// MySQL 8 names the catalog's columns in upper case, so every statement here gives them names of its own.
void add_columns(Inspection& inspection, sql::Connection& connection, const sql::Statement& of_table) {
  const auto columns = connection.run({R"(
      SELECT column_name AS name, column_type AS type, data_type AS base_type, extra AS extra,
             is_nullable AS is_nullable, column_default AS default_value
      FROM information_schema.columns WHERE ? ORDER BY ordinal_position)",
                                       of_table});
  for (const sql::Row row : columns.rows) {
    const auto has = [extra = lowercase(row["extra"].text)](const char* word) {
      return extra.find(word) != std::string::npos;
    };
    inspection.table.columns.push_back(
        {.name = row["name"].string(),
         .type = row["type"].string(),
         .kind = kind_of(row["base_type"].text),
         .is_sequence = has("auto_increment"),
         .is_nullable = row["is_nullable"].text == "YES",
         .default_value = table::default_from(row["default_value"].maybe_text())});
    if (has("on update")) inspection.self_updating.insert(row["name"].string());
  }
}

class MysqlEngine final : public table::Engine {
 public:
  std::optional<Inspection> inspect(sql::Connection& connection, const TableName& name) const override {
    const auto current = connection.run("SELECT DATABASE()").value().string();
    const auto& schema = name.schema.empty() ? current : name.schema;
    const auto tables = connection.run({R"(
        SELECT table_name AS name, engine AS engine FROM information_schema.tables
        WHERE table_schema = ? AND CAST(LOWER(table_name) AS BINARY) = CAST(LOWER(?) AS BINARY))",
                                        schema, name.name});
    const auto names = tables.texts();
    const std::string* found = table::match_name(name.name, names);
    if (found == nullptr) return std::nullopt;
    if (tables.rows[found - names.data()]["engine"].text != "InnoDB") {
      throw ConfigError(
          "{} is not an InnoDB table, so its rows would not roll back with the application's; use one",
          name.text());
    }
    Inspection inspection{.table = {{schema == current ? "" : schema, *found}, "mysql"}};
    const sql::Statement of_table("table_schema = ? AND table_name = ?", schema, *found);
    add_columns(inspection, connection, of_table);
    const auto indexes = connection.run({R"(
        SELECT index_name AS index_name, column_name AS column_name, non_unique = 0 AND nullable = '' AS is_unique,
               NULL AS predicate
        FROM information_schema.statistics s WHERE ? ORDER BY s.index_name <> 'PRIMARY', s.index_name, seq_in_index)",
                                         of_table});
    add_indexes(inspection, indexes);
    if (indexes.rows.empty() || indexes.value().text != "PRIMARY") return inspection;
    // The primary key is forced, because a scan of a small table would wait for its uncommitted rows.
    inspection.key_hint = " FORCE INDEX (PRIMARY)";
    const auto& key = inspection.table.unique_key;
    for (auto& index : inspection.indexes) index.columns.insert(index.columns.end(), key.begin(), key.end());
    return inspection;
  }

  // The writers are unknown: nothing that an ordinary user may read says who has drawn an AUTO_INCREMENT
  // number.
  std::optional<std::set<std::string>> writers(sql::Connection& /*connection*/,
                                               const table::Sequence& /*sequence*/) const override {
    return std::nullopt;
  }

  std::string read(const Column& column, Form form) const override {
    const auto value = reference(column);
    const bool is_binary = column.kind == Kind::binary;
    auto text =
        is_binary ? value : fmt::format("CONVERT({}{} USING utf8mb4)", value, is_bit(column) ? " + 0" : "");
    if (form == Form::bytes) return text;
    if (form == Form::key_part) {
      return column.kind == Kind::integer ? fmt::format("'i' || ({} + 0)", value)
                                          : fmt::format("'{}' || HEX({})", is_binary ? 'b' : 't', text);
    }
    return fmt::format(
        fmt::runtime(column.kind == Kind::time ? "CONCAT(UNIX_TIMESTAMP({}))" : "CONCAT({} + 0)"), value);
  }

  // No function gives a value's type. Bytes are told from text by their character set, and a time from a
  // number by its form.
  std::string has_its_type(const Column& column) const override {
    const auto text = fmt::format("CONCAT({})", reference(column));
    if (is_time(column.kind) || column.kind == Kind::integer)
      return fmt::format("COALESCE({} {}LIKE '____-__-__%', true)", text, is_time(column.kind) ? "" : "NOT ");
    return fmt::format("CHARSET({}) {} 'binary'", text, column.kind == Kind::binary ? "=" : "<>");
  }

  std::string time_of(const Column& column, const TimeFormat& format) const override {
    const auto value = reference(column);
    if (column.kind == Kind::local_time) {
      return fmt::format("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', CONVERT_TZ({}, {}, '+00:00'))", value,
                         zone_of(format));
    }
    return fmt::format("CAST({} AS SIGNED)", column.kind == Kind::integer
                                                 ? format.epoch_to_microseconds(value)
                                                 : fmt::format("UNIX_TIMESTAMP({}) * 1000000", value));
  }

  std::string now_for(const Column& column, const TimeFormat& format) const override {
    if (column.kind == Kind::integer) return Engine::now_for(column, format);
    if (column.kind == Kind::time || format.zone.empty()) return "NOW(6)";
    return fmt::format("CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', {})", zone_of(format));
  }

  void require_zone(sql::Connection& connection, const TimeFormat& format) const override {
    if (format.zone.empty() ||
        connection.select_number({"SELECT CONVERT_TZ(NOW(), '+00:00', ?) IS NOT NULL", format.zone}) != 0)
      return;
    throw ConfigError(
        "the database knows no zone \"{}\"; set time_zone to an offset such as +02:00, or load the "
        "server's time zone tables with mysql_tzinfo_to_sql",
        format.zone);
  }

  std::string own_zone(sql::Connection& connection) const override {
    return connection
        .run(R"(
        SELECT CASE WHEN NOW() <> UTC_TIMESTAMP()
                    THEN IF(@@session.time_zone = 'SYSTEM', @@system_time_zone, @@session.time_zone) END)")
        .value()
        .string();
  }

  std::string length_of(std::string_view bytes) const override { return fmt::format("LENGTH({})", bytes); }

  std::string literal(std::string_view text) const override { return Engine::literal(doubling(text, '\\')); }

  std::string index_statement(const Inspection& inspection, const Column& order, const Column* marker,
                              std::string_view /*pending*/) const override {
    return fmt::format("ALTER TABLE {} ADD INDEX ({}{});", backticked(inspection.table.name),
                       marker != nullptr ? backticked(marker->name) + ", " : "", backticked(order.name));
  }

  std::string order_advice(const Inspection& inspection, std::string_view new_column) const override {
    return fmt::format(
        "when no row is unpublished, run: ALTER TABLE {} ADD COLUMN {} BIGINT NOT NULL AUTO_INCREMENT "
        "UNIQUE;",
        backticked(inspection.table.name), new_column);
  }

  Traits traits() const override {
    return {.rows_per_statement = 2048,
            .now_us = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
            .delete_prefix = "DELETE t"};
  }

 private:
  static bool is_bit(const Column& column) { return column.type.starts_with("bit"); }

  std::string zone_of(const TimeFormat& format) const {
    return format.zone.empty() ? "@@session.time_zone" : literal(format.zone);
  }
};

}  // namespace

const table::Engine& table_engine() {
  static const MysqlEngine engine;
  return engine;
}

}  // namespace outferry::mysql

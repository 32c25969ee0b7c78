#include "databases/sqlite/table_engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "databases/sqlite/large_values.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::sqlite {
namespace {

using table::Column;
using table::Inspection;
using table::Kind;
using table::TimeFormat;

bool contains(std::string_view text, std::string_view word) {
  return lowercase(text).find(word) != std::string::npos;
}

Kind kind_of(std::string_view declared) {
  constexpr std::pair<std::string_view, Kind> kinds[] = {
      {"int", Kind::integer}, {"bool", Kind::integer}, {"json", Kind::json}, {"blob", Kind::binary},
      {"time", Kind::time},   {"date", Kind::time},    {"uuid", Kind::uuid}};
  const auto* found =
      std::ranges::find_if(kinds, [&](const auto& kind) { return contains(declared, kind.first); });
  return found != std::end(kinds) ? found->second : Kind::text;
}

// A UUID as text. Some drivers store a UUID as text, and others as its sixteen bytes.
std::string uuid_as_text(std::string_view value) {
  return fmt::format(
      R"(
      CASE WHEN typeof({0}) = 'blob' AND length({0}) = 16
           THEN lower(hex(substr({0}, 1, 4)) || '-' || hex(substr({0}, 5, 2)) || '-' || hex(substr({0}, 7, 2))
                      || '-' || hex(substr({0}, 9, 2)) || '-' || hex(substr({0}, 11)))
           ELSE CAST({0} AS TEXT) END)",
      value);
}

std::string day_in_microseconds(std::string_view julian_day) {
  return fmt::format("(CAST(round(({} - 2440587.5) * 86400000) AS INTEGER) * 1000)", julian_day);
}

// The Julian day of a time in text or in a real number. The first case is Go's default form, as in
// 2026-01-02 15:04:05.5 -0700 MST, and the second a time with no zone.
std::string julian_day_of(std::string_view value, const TimeFormat& format) {
  const std::string to_utc = format.zone.empty() ? "+00:00"
                             : format.has_offset()
                                 ? (format.zone.starts_with('-') ? "+" : "-") + format.zone.substr(1)
                                 : "utc";
  return fmt::format(R"(
      CASE WHEN {1} GLOB '????-??-?? * [+-][0-9][0-9][0-9][0-9]*'
           THEN julianday(substr({1}, 1, {2} + 3) || ':' || substr({1}, {2} + 4, 2))
           WHEN {1} GLOB '????-??-??*' AND substr({1}, 12) NOT GLOB '*[Zz+-]*' THEN julianday({1}, '{3}')
           ELSE julianday({0}, 'auto') END)",
                     value, fmt::format("CAST({} AS TEXT)", value),
                     fmt::format("11 + instr(substr(CAST({} AS TEXT), 12), ' ')", value), to_utc);
}

// An INTEGER PRIMARY KEY is the rowid, and has no index of its own. Other tables get it as a column to order
// by.
void add_rowid(Inspection& inspection, sql::Connection& connection, std::string_view definition) {
  const auto& name = inspection.table.name.name;
  const auto alias = connection.run({R"(
      SELECT name FROM pragma_table_info(?)
      WHERE pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'))",
                                     name, name});
  auto& columns = inspection.table.columns;
  const std::string rowid = alias.rows.empty() ? "rowid" : alias.value().string();
  for (auto& index : inspection.indexes) index.columns.push_back(rowid);
  inspection.indexes.push_back({{rowid}});
  inspection.tie_break = "t._rowid_";
  const auto column = std::ranges::find(columns, rowid, &Column::name);
  if (alias.rows.empty()) {
    if (column == columns.end()) columns.push_back({rowid, "(implicit)", Kind::integer});
    return;
  }
  column->is_sequence = true;
  inspection.table.unique_key = {rowid};
  if (contains(definition, "autoincrement")) {
    inspection.sequences[rowid] = {};
  } else {
    inspection.reused = rowid;
  }
}

class SqliteEngine final : public table::Engine {
 public:
  std::optional<Inspection> inspect(sql::Connection& connection, const TableName& wanted) const override {
    const auto found = connection.run({R"(
        SELECT l.name AS name, l.type AS type, l.wr AS lacks_rowid, m.sql AS definition
        FROM pragma_table_list l JOIN sqlite_master m USING (name)
        WHERE l.name = ? COLLATE NOCASE AND l.schema = 'main' AND lower(?) IN ('', 'main'))",
                                       wanted.name, wanted.schema});
    if (found.rows.empty()) return std::nullopt;
    const sql::Row row = found.rows[0];
    if (row["type"].text != "table")
      throw ConfigError("{} is not a table; give --table the table behind it", wanted.text());
    const auto name = row["name"].string();
    Inspection inspection{.table = {.name = {"", name}, .database = "sqlite", .has_times_as_text = true}};
    const auto columns = connection.run(
        {"SELECT name, type, \"notnull\", dflt_value, hidden FROM pragma_table_xinfo(?)", name});
    inspection.has_stored_sizes = !row["lacks_rowid"].is_true();
    for (const sql::Row column : columns.rows) {
      if (column["hidden"].is_true()) inspection.has_stored_sizes = false;
      inspection.table.columns.push_back(
          {.name = column["name"].string(),
           .type = column["type"].string(),
           .kind = kind_of(column["type"].text),
           .is_nullable = !column["notnull"].is_true(),
           .default_value = table::default_from(column["dflt_value"].maybe_text())});
    }
    add_indexes(inspection, connection.run({R"(
        SELECT l.name AS index_name, i.name AS column_name,
               l."unique" AND (c."notnull" OR l.origin = 'pk') AS is_unique,
               CASE WHEN l.partial THEN substr(m.sql, instr(upper(m.sql), 'WHERE')) END AS predicate
        FROM pragma_index_list(?) l JOIN pragma_index_info(l.name) i
        LEFT JOIN pragma_table_xinfo(?) c ON c.name = i.name LEFT JOIN sqlite_master m ON m.name = l.name
        ORDER BY l.origin <> 'pk', l.name, i.seqno)",
                                            name, name}));
    if (!row["lacks_rowid"].is_true()) add_rowid(inspection, connection, row["definition"].text);
    return inspection;
  }

  // No writer needs waiting for: there is one at a time, and its numbers are above all that are committed.
  std::optional<std::set<std::string>> writers(sql::Connection& /*connection*/,
                                               const table::Sequence& /*sequence*/) const override {
    return std::set<std::string>();
  }

  // Values are cast, because in SQLite any column can hold a value of any type.
  std::string read(const Column& column, Form form) const override {
    const auto value = reference(column);
    if (form == Form::bytes)
      return column.kind == Kind::uuid ? uuid_as_text(value) : fmt::format("CAST({} AS TEXT)", value);
    if (form == Form::fingerprint) return fmt::format("hex({})", value);
    return fmt::format(
        "substr(typeof({0}), 1, 1) || CASE typeof({0}) WHEN 'integer' THEN {0} ELSE hex({0}) END", value);
  }

  std::string time_of(const Column& column, const TimeFormat& format) const override {
    const auto value = reference(column);
    return fmt::format("CASE typeof({}) WHEN 'integer' THEN {} ELSE {} END", value,
                       format.epoch_to_microseconds(value),
                       day_in_microseconds(julian_day_of(value, format)));
  }

  // A column that is declared as a time holds integers if the mapping gives them a unit.
  std::string now_for(const Column& column, const TimeFormat& format) const override {
    if (column.kind == Kind::integer || format.per_second) return Engine::now_for(column, format);
    if (format.zone.empty()) return "CURRENT_TIMESTAMP";
    return fmt::format("datetime('now', {})", format.has_offset() ? literal(format.zone) : "'localtime'");
  }

  // A value that is no time counts as passed, so that its row is read and reported.
  std::string has_passed(const Column& column, const TimeFormat& format) const override {
    return fmt::format("COALESCE({} <= {}, true)", time_of(column, format), traits().now_us);
  }

  void require_zone(sql::Connection& /*connection*/, const TimeFormat& format) const override {
    if (format.zone.empty() || format.has_offset() || lowercase(format.zone) == "local") return;
    throw ConfigError(
        "SQLite knows no zone by name; set time_zone to an offset such as +02:00, or to `local` "
        "and run outferry with TZ={}",
        format.zone);
  }

  std::string length_of(std::string_view bytes) const override {
    return fmt::format("length(CAST({} AS BLOB))", bytes);
  }

  std::optional<std::string> stored_size(const Inspection& inspection, const Column& column) const override {
    if (!inspection.has_stored_sizes) return std::nullopt;
    return size_of({inspection.table.name.name, column.name});
  }

  std::string index_statement(const Inspection& inspection, const Column& order, const Column* marker,
                              std::string_view pending) const override {
    const auto& name = inspection.table.name.name;
    // Every index ends with the rowid, which cannot be named in one.
    const auto& first = order.name == "rowid" && marker != nullptr ? marker->name : order.name;
    return fmt::format("CREATE INDEX {} ON {} ({}){}{};",
                       table::sql_name(name + "_unpublished_by_" + order.name), table::sql_name(name),
                       table::sql_name(first), marker != nullptr ? " WHERE " : "", pending);
  }

  std::string order_advice(const Inspection& inspection, std::string_view /*new_column*/) const override {
    return inspection.tie_break.empty() ? "make it anew with an INTEGER PRIMARY KEY"
                                        : "follow the order of insertion with --column order=rowid";
  }

  Traits traits() const override {
    static const std::string now = day_in_microseconds("julianday('now')");
    return {.rows_per_statement = 512, .now_us = now, .delete_prefix = "DELETE"};
  }
};

}  // namespace

const table::Engine& table_engine() {
  static const SqliteEngine engine;
  return engine;
}

}  // namespace outferry::sqlite

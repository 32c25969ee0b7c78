#include "sources/table/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

sql::Statement value_of(const KeyPart& part) {
  if (part.type == KeyPart::Type::integer) return {"?", sql::Raw{part.value}};
  if (part.type == KeyPart::Type::binary) return {"X'?'", sql::Raw{part.value}};
  return {"?", part.value};
}

}  // namespace

std::string Engine::literal(std::string_view text) const { return enclosed(text, '\''); }

std::string Engine::time_of_header(const Column& /*headers*/, std::string_view /*name*/) const {
  throw ConfigError(
      "only PostgreSQL can take a due time from a header; use a column, with --column due_at=NAME");
}

std::string Engine::now_for(const Column& /*column*/, const TimeFormat& format) const {
  return format.microseconds_to_epoch(traits().now_us);
}

std::string Engine::has_passed(const Column& column, const TimeFormat& format) const {
  if (column.kind == Kind::integer && !format.per_second)
    return TimeFormat::has_passed(reference(column), traits().now_us);
  return fmt::format("{} <= {}", reference(column), now_for(column, format));
}

Inspection inspect(const Engine& engine, const TableName& name, sql::Connection& connection) {
  auto inspection = engine.inspect(connection, name);
  if (!inspection) {
    throw ConfigError("there is no table {} that this user can see; create it, or correct --table",
                      name.text());
  }
  return std::move(*inspection);
}

sql::Statement Engine::has_key(std::span<const Column> columns, std::span<const Key> keys) const {
  if (columns.size() == 1) {
    return {"? IN (?)", sql::Raw{reference(columns[0])},
            sql::join(keys, ",", [](const Key& key) { return value_of(key[0]); })};
  }
  // A key of several columns is matched with OR, because not every database uses the index for an IN of rows.
  return {"(?)", sql::join(keys, " OR ", [&](const Key& key) {
            return sql::join(columns, " AND ", [&](const Column& column) -> sql::Statement {
              return {"? = ?", sql::Raw{reference(column)}, value_of(key[&column - columns.data()])};
            });
          })};
}

sql::Statement Engine::is_among(std::string_view text, std::span<const std::string_view> row_ids) const {
  return {"? IN (?)", sql::Raw{std::string(text)}, sql::list(row_ids)};
}

std::string sql_name(std::string_view identifier) { return enclosed(identifier, '"'); }

std::string sql_name(const TableName& name) {
  return (name.schema.empty() ? "" : enclosed(name.schema, '"') + ".") + enclosed(name.name, '"');
}

std::string reference(const Column& column) { return "t." + enclosed(column.name, '"'); }

void add_indexes(Inspection& table, const sql::Result& rows) {
  std::optional<std::string_view> current;
  for (const sql::Row row : rows.rows) {
    if (std::exchange(current, row["index_name"].text) != row["index_name"].text) {
      table.indexes.push_back({{}, row["predicate"].string(), row["predicate"].text.empty()});
    }
    table.indexes.back().columns.push_back(row["column_name"].string());
    table.indexes.back().is_unique_key &= row["is_unique"].is_true() && !row["column_name"].is_null;
  }
  const auto key = std::ranges::find_if(table.indexes, &Index::is_unique_key);
  if (key != table.indexes.end()) table.table.unique_key = key->columns;
}

}  // namespace outferry::table

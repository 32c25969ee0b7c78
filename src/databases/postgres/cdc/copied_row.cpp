#include "databases/postgres/cdc/copied_row.hpp"

#include <algorithm>

#include "databases/postgres/common/table_engine.hpp"
#include "support/text.hpp"

namespace outferry::postgres::cdc {

// format() uses the type's output function, as the log does; a cast to text may not. The types are those of
// the statement's own values, whatever the table had when it was described.
sql::Statement CopiedRow::expression(const table::Description& table) {
  auto columns = table.columns;
  std::ranges::sort(columns, {}, &table::Column::name);
  const auto name = [](const table::Column& column) { return sql::Statement("?", column.name); };
  const auto value = [](const table::Column& column) -> sql::Statement {
    const sql::Raw cell{table::reference(column)};
    if (column.kind == table::Kind::time)
      return {"?", sql::Raw{table_engine().read(column, table::Engine::Form::bytes)}};
    return {"CASE WHEN num_nulls(?) = 0 THEN format('%s', ?) END", cell, cell};
  };
  const auto type = [](const table::Column& column) {
    return sql::Statement("pg_typeof(?)", sql::Raw{table::reference(column)});
  };
  return {R"(
      jsonb_object(ARRAY['', ?], ARRAY[(
        SELECT string_agg(proname::text, ',' ORDER BY place)
        FROM (SELECT ARRAY[?]::oid[] AS types FROM (SELECT) AS one_row LEFT JOIN ? AS t ON false) AS of_row,
             unnest(types) WITH ORDINALITY AS listed (type, place)
        JOIN pg_type ON pg_type.oid = type JOIN pg_proc ON pg_proc.oid = typoutput), ?]))",
          sql::join(columns, ", ", name), sql::join(columns, ", ", type),
          sql::Raw{table::sql_name(table.name)}, sql::join(columns, ", ", value)};
}

// The object's members are kept in the order of their names, so the types come first.
CopiedRow::CopiedRow(std::string_view json)
    : cells_(nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false)) {
  const auto refuse = [] {
    throw Error("a row in outferry.handover is damaged; restore it, or use a new pipeline name");
  };
  if (!cells_.is_object()) refuse();
  std::vector<std::string_view> functions;
  for (const auto& [name, cell] : cells_.get_ref<const nlohmann::json::object_t&>()) {
    if (!cell.is_string() && !cell.is_null()) refuse();
    const Value text = cell.is_null() ? Value() : Value(cell.get_ref<const std::string&>());
    if (name.empty()) {
      functions = split(text.value_or(""), ',');
      if (functions.size() + 1 != cells_.size()) refuse();
      continue;
    }
    LoggedColumn& column = columns_.emplace_back(LoggedColumn{name});
    if (!functions.empty()) column.output_function = functions[values_.size()];
    values_.push_back(text);
  }
}

}  // namespace outferry::postgres::cdc

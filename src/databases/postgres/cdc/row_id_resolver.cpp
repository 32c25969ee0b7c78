#include "databases/postgres/cdc/row_id_resolver.hpp"

#include <algorithm>

#include "databases/postgres/common/table_engine.hpp"
#include "sql/odd_answer.hpp"
#include "support/text.hpp"

namespace outferry::postgres::cdc {

RowIdResolver::RowIdResolver(const table::Mapping& mapping, sql::Connection& connection)
    : table_(table_engine(), mapping, connection), columns_(table_.layout().row_key) {
  const table::Column* created = table_.layout().find(table::Role::created_at);
  if (created != nullptr && std::ranges::count(columns_, *created) == 0) columns_.push_back(*created);
}

void RowIdResolver::add(const RowDecoder& decoder) {
  rows_ += ",[";
  for (const auto& column : columns_) {
    const auto value = decoder.text_of(column.name);
    value ? append_json_string(rows_, *value) : void(rows_ += "null");
    rows_ += ',';
  }
  rows_.back() = ']';
}

// The ids are computed by the database, which alone can do so. It uses the logged values and not the row,
// which may be gone.
void RowIdResolver::resolve(sql::Connection& connection, Batch& batch) {
  if (rows_.empty()) return;
  rows_.front() = '[';
  const auto typed = [&](const table::Column& column) {
    return sql::Statement("CAST(cells ->> ?::int AS ?) AS ?", &column - columns_.data(),
                          sql::Raw{column.type}, sql::Raw{table::sql_name(column.name)});
  };
  const auto ids =
      connection.run({R"(
      SELECT ? AS row_id
      FROM jsonb_array_elements(?::jsonb) WITH ORDINALITY AS given (cells, number), LATERAL (SELECT ?) AS t
      ORDER BY given.number)",
                      table_.row_id_sql(), std::string_view(rows_ += ']'), sql::join(columns_, ", ", typed)});
  rows_.clear();
  if (ids.rows.size() != batch.events.size()) sql::refuse_answer("a row missing");
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    batch.events[index].record.row_id = batch.keep(ids.rows[index]["row_id"].text);
  }
}

}  // namespace outferry::postgres::cdc

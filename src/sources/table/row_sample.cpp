#include "sources/table/row_sample.hpp"

#include <fmt/core.h>

#include "sources/table/conditions.hpp"
#include "store/sql/sql_store.hpp"

namespace outferry::table {
namespace {

constexpr std::int64_t rows_from_each_end = 500;
constexpr int max_sampled_length = 300;

// An expression for the start of the column's text, or for a null if there is no column.
sql::Raw short_text(const Engine& engine, const Inspection& table, const Column* column) {
  if (column == nullptr) return {"NULL"};
  auto text = fmt::format("substr({}, 1, {})", engine.read(*column, Engine::Form::bytes), max_sampled_length);
  const auto size = engine.stored_size(table, *column);
  return {size ? fmt::format("CASE WHEN {} <= {} THEN {} END", *size, sql::usual_value_bytes / 32, text)
               : text};
}

}  // namespace

// The rows are taken by the unique key, since only that is sure to have an index.
RowSample RowSample::take(sql::Connection& connection, const Engine& engine, const Inspection& table,
                          const Layout& layout) {
  using sql::Raw;
  const Conditions conditions(engine, layout);
  const auto text = [&](const Column* column) { return short_text(engine, table, column); };
  const auto time = [&](Role role) { return Raw{conditions.time(role).value_or("NULL")}; };
  const auto holds = [](const std::string& condition) {
    return sql::Statement("CASE WHEN ? THEN 1 ELSE 0 END", Raw{condition});
  };
  const Column* created = layout.find(Role::created_at);
  const Column& payload = layout.columns.at(Role::payload);
  const bool may_name_object = engine.traits().has_large_objects && payload.kind == Kind::text;
  const sql::Statement select(
      R"(
      SELECT ? AS mark, ? AS event_key, ? AS order_text, ? AS shared_by, ? AS payload,
             ? AS created, ? AS due, ? AS published,
             ? AS has_created, ? AS is_selected, ? AS is_unpublished, ? AS is_published
      FROM ? AS t)",
      text(layout.find(Role::published)), text(layout.find(Role::key)), text(layout.find(Role::order)),
      text(layout.shared_by ? &*layout.shared_by : nullptr), text(may_name_object ? &payload : nullptr),
      time(Role::created_at), time(Role::due_at), time(Role::published_at),
      holds(created != nullptr ? reference(*created) + " IS NOT NULL" : "1 = 0"),
      holds(conditions.is_selected()), holds(conditions.is_unpublished()), holds(conditions.is_published()),
      Raw{sql_name(table.table.name)});

  RowSample sample{.now = sql::server_time(connection), .own_zone = engine.own_zone(connection)};
  const auto add_rows = [&](const char* direction, std::int64_t limit) {
    const auto by = [&](const std::string& name) {
      return sql::Statement("t.? ?", Raw{sql_name(name)}, Raw{direction});
    };
    const auto& key = table.table.unique_key;
    const auto found = connection.run(
        {"? ? ? LIMIT ?", select, Raw{key.empty() ? "" : "ORDER BY"}, sql::join(key, ", ", by), limit});
    for (const sql::Row row : found.rows) {
      sample.rows.push_back(
          {row["mark"].maybe_string(), row["event_key"].maybe_string(), row["order_text"].maybe_string(),
           row["shared_by"].maybe_string(), row["payload"].maybe_string(), row["created"].maybe_time(),
           row["due"].maybe_time(), row["published"].maybe_time(), row["has_created"].is_true(),
           row["is_selected"].is_true(), row["is_unpublished"].is_true(), row["is_published"].is_true()});
    }
  };
  // A table that is small, or has no key, is sampled from one end, so that no row is taken twice.
  add_rows("DESC", 2 * rows_from_each_end);
  if (std::ssize(sample.rows) == 2 * rows_from_each_end && !table.table.unique_key.empty()) {
    sample.rows.resize(rows_from_each_end);
    add_rows("ASC", rows_from_each_end);
  }
  return sample;
}

}  // namespace outferry::table

// The part of OutboxTable that fetches whole rows by their ids.

#include <fmt/format.h>

#include "core/overlong.hpp"
#include "sources/table/outbox_table.hpp"
#include "sources/table/row_mapper.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

using sql::Raw;
using sql::Statement;

std::string header_name(std::size_t index) { return fmt::format("header_{}", index); }

}  // namespace

// The inner query computes each value once. The outer one leaves out the values that are over their limits.
Statement OutboxTable::select_content(const Statement& condition, std::int64_t max_content_bytes) const {
  Statement inner("SELECT ? AS row_id, ? AS created", row_id_, Raw{created_at()});
  Statement size("0");
  // Adds the column's value to the inner query, and returns an expression for its size.
  const auto select = [&](const Column& column, const Raw& name) -> Statement {
    inner.add(", ? AS ?", Raw{engine_.read(column, Engine::Reading::bytes)}, name);
    const auto stored = engine_.stored_size(inspection_, column);
    if (stored) inner.add(", ? AS ?_size", Raw{*stored}, name);
    Statement own("COALESCE(?, 0)",
                  Raw{stored ? "r." + name.text + "_size" : engine_.length_of("r." + name.text)});
    size.add(" + ?", own);
    return own;
  };

  Statement outer("SELECT r.row_id AS row_id, r.created AS created");
  Statement names_fit("1 = 1");
  for (const auto& [role, name] : {std::pair(Role::id, Raw{"id"}),
                                   {Role::topic, {"topic"}},
                                   {Role::key, {"event_key"}},
                                   {Role::type, {"type"}},
                                   {Role::content_type, {"content_type"}}}) {
    const Column* column = layout_.find(role);
    if (column == nullptr) {
      outer.add(", NULL AS ?", name);
      continue;
    }
    const Statement fits("? <= ?", select(*column, name),
                         sql::literal(overlong::max_name_bytes(max_content_bytes)));
    outer.add(", CASE WHEN ? THEN r.? ELSE ? END AS ?", fits, name, Raw{engine_.literal(overlong::stand_in)},
              name);
    names_fit.add(" AND ?", fits);
  }

  std::vector<Raw> contents;
  const auto add_content = [&](const Column* column, const Raw& name) {
    if (column == nullptr) return void(outer.add(", NULL AS ?", name));
    select(*column, name);
    contents.push_back(name);
  };
  add_content(layout_.find(Role::payload), {"payload"});
  add_content(layout_.find(Role::headers), {"headers"});
  for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
    add_content(&layout_.header_columns[index].second, {header_name(index)});
  }
  const Statement fits("? <= ?", size, max_content_bytes);
  for (const Raw& name : contents) outer.add(", CASE WHEN ? THEN r.? END AS ?", fits, name, name);
  return outer.add(", ? AS size, ? AS fits, ? AS names_fit FROM (? FROM ? WHERE ? ?) AS r", size, fits,
                   names_fit, inner, keyed_table_, condition, Raw{std::string(engine_.traits().fence)});
}

void OutboxTable::fetch(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
                        std::int64_t max_content_bytes, Fetched& fetched) const {
  connection.allow_values_up_to(max_content_bytes);
  for (const auto wanted : row_ids) fetched.by_row_id.erase(wanted);
  sql::in_chunks(row_ids, engine_.traits().rows_per_statement, [&](auto chunk) {
    fetched.results.push_back(connection.run(select_content(unpublished_with_key(chunk), max_content_bytes)));
    for (const sql::Row row : fetched.results.back().rows) fetched.by_row_id[row["row_id"].text] = row;
  });
}

std::int64_t OutboxTable::content_bytes(sql::Row fetched) { return fetched["size"].number; }

bool OutboxTable::has_content(sql::Row fetched) { return fetched["fits"].is_true(); }

Record OutboxTable::to_record(sql::Row fetched, Batch& batch, std::int64_t max_event_bytes) const {
  const auto created_at = fetched["created"].maybe_time();
  RowValues values{.id = fetched["id"].maybe_text(),
                   .topic = fetched["topic"].maybe_text(),
                   .key = fetched["event_key"].maybe_text(),
                   .type = fetched["type"].maybe_text(),
                   .content_type = fetched["content_type"].maybe_text(),
                   .created_at = created_at ? *created_at : wall_time()};
  const bool is_oversize = content_bytes(fetched) > max_event_bytes || !has_content(fetched);
  if (!is_oversize) {
    values.headers = fetched["headers"].maybe_text();
    values.payload = fetched["payload"].maybe_text();
    for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
      values.header_columns.push_back(fetched[header_name(index)].maybe_text());
    }
  }
  Record record = map_row(layout_, values, batch);
  record.row_id = batch.keep(fetched["row_id"].text);
  if (is_oversize) record.oversize = fetched["names_fit"].is_true() ? content_bytes(fetched) : overlong::size;
  return record;
}

}  // namespace outferry::table

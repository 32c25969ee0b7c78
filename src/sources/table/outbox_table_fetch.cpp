// The part of OutboxTable that fetches whole rows by their ids.

#include <fmt/format.h>

#include "core/overlong.hpp"
#include "sources/table/outbox_table.hpp"
#include "sources/table/row_mapper.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

using sql::Raw;
using sql::Statement;

std::string header_name(std::size_t index) { return fmt::format("header_{}", index); }

// Builds the two queries of a fetch. The inner one computes each value once. The outer one leaves out the
// values that are over their limits.
class ContentQuery {
 public:
  ContentQuery(const Engine& engine, const Inspection& table, std::int64_t max_content_bytes)
      : engine_(engine), table_(table), max_content_bytes_(max_content_bytes) {}

  void add_small(const Raw& value, const Raw& name) {
    inner_.add("? AS ?, ", value, name);
    outer_.add("r.? AS ?, ", name, name);
  }

  // A name is read even if its event is oversize, up to a limit of its own.
  void add_name(const Column* column, const Raw& name) {
    if (column == nullptr) return void(outer_.add("NULL AS ?, ", name));
    const Statement fits("? <= ?", select(*column, name),
                         sql::literal(overlong::max_name_bytes(max_content_bytes_)));
    outer_.add("CASE WHEN ? THEN r.? ELSE ? END AS ?, ", fits, name, Raw{engine_.literal(overlong::stand_in)},
               name);
    names_fit_.add(" AND ?", fits);
  }

  void add_content(const Column* column, const Raw& name) {
    if (column == nullptr) return void(outer_.add("NULL AS ?, ", name));
    select(*column, name);
    contents_.push_back(name);
  }

  void require_type_of(const Column& column) { has_types_.add(" AND ?", Raw{engine_.has_its_type(column)}); }

  // `rows` is what follows FROM.
  Statement finish(const Statement& rows) {
    const Statement fits("? <= ?", size_, max_content_bytes_);
    for (const Raw& name : contents_) outer_.add("CASE WHEN ? THEN r.? END AS ?, ", fits, name, name);
    return outer_.add(R"(? AS size, ? AS fits, ? AS names_fit, ? AS is_whole, r.has_types AS has_types
                         FROM (? ? AS has_types FROM ? ?) AS r)",
                      size_, fits, names_fit_, is_whole_, inner_, has_types_, rows,
                      Raw{std::string(engine_.traits().fence)});
  }

 private:
  // Adds the column's value to the inner query, and returns an expression for its size.
  Statement select(const Column& column, const Raw& name) {
    Statement value("?", Raw{engine_.read(column, Engine::Form::bytes)});
    Statement size("COALESCE(?, 0)", Raw{engine_.length_of("r." + name.text)});
    if (const auto stored = engine_.stored_size(table_, column)) {
      inner_.add("? AS ?_size, ", Raw{*stored}, name);
      size = {"COALESCE(r.?_size, 0)", name};
      if (column.kind == Kind::large_object) {
        value = {"CASE WHEN ? BETWEEN 0 AND ? THEN ? END", Raw{*stored},
                 overlong::max_name_bytes(max_content_bytes_), value};
        is_whole_.add(" AND ? >= 0", size);
      }
    }
    inner_.add("? AS ?, ", value, name);
    size_.add(" + ?", size);
    require_type_of(column);
    return size;
  }

  const Engine& engine_;
  const Inspection& table_;
  std::int64_t max_content_bytes_;
  Statement inner_{"SELECT "};
  Statement outer_{"SELECT "};
  Statement size_{"0"};
  Statement names_fit_{"1 = 1"};
  Statement is_whole_{"1 = 1"};
  Statement has_types_{"1 = 1"};
  std::vector<Raw> contents_;
};

}  // namespace

Statement OutboxTable::select_content(const Statement& condition, std::int64_t max_content_bytes) const {
  ContentQuery query(engine_, inspection_, max_content_bytes);
  query.add_small(row_id_, {"row_id"});
  query.add_small({created_at()}, {"created"});
  for (const Role role : {Role::created_at, Role::due_at}) {
    if (const Column* time = layout_.find(role)) query.require_type_of(*time);
  }
  // Where any text can stand for a time, a row whose due time cannot be read counts as due.
  const Column* due = inspection_.table.has_times_as_text ? layout_.find(Role::due_at) : nullptr;
  query.add_small({due == nullptr ? "1 = 1"
                                  : fmt::format("({} IS NULL OR {} IS NOT NULL)", reference(*due),
                                                *conditions_.time(Role::due_at))},
                  {"has_readable_time"});
  query.add_name(layout_.find(Role::id), {"id"});
  query.add_name(layout_.find(Role::topic), {"topic"});
  query.add_name(layout_.find(Role::key), {"event_key"});
  query.add_name(layout_.find(Role::type), {"type"});
  query.add_name(layout_.find(Role::content_type), {"content_type"});
  // Headers that hold the key are read like a name, since an oversize event must hold up its key.
  if (layout_.from_headers.contains(Role::key) || layout_.from_headers.contains(Role::topic)) {
    query.add_name(layout_.find(Role::headers), {"headers"});
  } else {
    query.add_content(layout_.find(Role::headers), {"headers"});
  }
  query.add_content(layout_.find(Role::payload), {"payload"});
  for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
    query.add_content(&layout_.header_columns[index].second, {header_name(index)});
  }
  return query.finish({"? WHERE ?", keyed_table_, condition});
}

sql::Result OutboxTable::run_select_content(sql::Connection& connection, const Statement& condition,
                                            std::int64_t max_content_bytes) const {
  connection.allow_values_up_to(max_content_bytes);
  auto found = connection.run(select_content(condition, max_content_bytes));
  for (const sql::Row row : found.rows) {
    if (!row["has_types"].is_true()) throw Error("table {} was altered", name());
  }
  return found;
}

void OutboxTable::fetch(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
                        std::int64_t max_content_bytes, Fetched& fetched) const {
  for (const auto wanted : row_ids) fetched.by_row_id.erase(wanted);
  sql::in_chunks(row_ids, engine_.traits().rows_per_statement, [&](auto chunk) {
    fetched.results.push_back(run_select_content(connection, unpublished_with_key(chunk), max_content_bytes));
    for (const sql::Row row : fetched.results.back().rows) fetched.by_row_id[row["row_id"].text] = row;
  });
}

sql::Result OutboxTable::fetch_any(sql::Connection& connection, std::int64_t max_content_bytes) const {
  return run_select_content(connection, {"? LIMIT 1", Raw{conditions_.is_selected()}}, max_content_bytes);
}

std::int64_t OutboxTable::content_bytes(sql::Row fetched) {
  return std::max<std::int64_t>(fetched["size"].number, 0);
}

bool OutboxTable::has_content(sql::Row fetched) { return fetched["fits"].is_true(); }

Record OutboxTable::to_record(sql::Row fetched, Batch& batch, std::int64_t max_event_bytes) const {
  const auto created_at = fetched["created"].maybe_time();
  RowValues values{.id = fetched["id"].maybe_text(),
                   .topic = fetched["topic"].maybe_text(),
                   .key = fetched["event_key"].maybe_text(),
                   .type = fetched["type"].maybe_text(),
                   .content_type = fetched["content_type"].maybe_text(),
                   .headers = fetched["headers"].maybe_text(),
                   .created_at = created_at ? *created_at : wall_time()};
  const bool is_oversize = content_bytes(fetched) > max_event_bytes || !has_content(fetched);
  if (!is_oversize) {
    values.payload = fetched["payload"].maybe_text();
    for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
      values.header_columns.push_back(fetched[header_name(index)].maybe_text());
    }
  }
  Record record = map_row(layout_, values, batch);
  if (!fetched["is_whole"].is_true() || !fetched["has_readable_time"].is_true()) make_undecodable(record);
  record.row_id = batch.keep(fetched["row_id"].text);
  if (is_oversize) {
    record.headers = {};
    record.oversize = fetched["names_fit"].is_true() ? content_bytes(fetched) : overlong::size;
  }
  return record;
}

}  // namespace outferry::table

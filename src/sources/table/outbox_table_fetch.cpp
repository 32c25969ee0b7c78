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

// The columns of a fetched row, in order. Each of the layout's header columns adds one at the end.
namespace fetched_column {
enum Index : std::uint8_t {
  row_id,
  id,
  topic,
  key,
  type,
  content_type,
  created,
  size,
  fits,
  names_fit,
  headers,
  payload,
  first_header
};
}  // namespace fetched_column

}  // namespace

// The inner query computes each value once. The outer one leaves out the values that are over their limits.
Statement OutboxTable::select_content(const Statement& condition, std::int64_t max_content_bytes) const {
  const auto length = [&](std::string_view name) {
    return fmt::format("COALESCE({}, 0)", engine_.length_of(fmt::format("r.{}", name)));
  };
  const auto header_name = [](std::size_t index) { return fmt::format("header_{}", index); };
  Raw size{length("payload")};
  if (layout_.find(Role::headers) != nullptr) size.text += " + " + length("headers");
  for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
    size.text += " + " + length(header_name(index));
  }
  Statement names;
  Statement names_fit("1 = 1");
  const std::int64_t max_name_bytes = overlong::max_name_bytes(max_content_bytes);
  for (const auto& [role, name] : {std::pair(Role::id, "id"),
                                   {Role::topic, "topic"},
                                   {Role::key, "event_key"},
                                   {Role::type, "type"},
                                   {Role::content_type, "content_type"}}) {
    if (layout_.find(role) == nullptr) {
      names.add("r.?, ", Raw{name});
      continue;
    }
    const Statement name_fits("? <= ?", Raw{length(name)}, Raw{std::to_string(max_name_bytes)});
    names.add("CASE WHEN ? THEN r.? ELSE ? END, ", name_fits, Raw{name},
              Raw{engine_.literal(overlong::stand_in)});
    names_fit.add(" AND ?", name_fits);
    size.text += " + " + length(name);
  }
  const Statement fits("? <= ?", size, max_content_bytes);

  Statement inner(R"(
      SELECT ? AS row_id, ? AS id, ? AS topic, ? AS event_key, ? AS type, ? AS content_type, ? AS created,
             ? AS headers, ? AS payload)",
                  row_id_, Raw{read(Role::id)}, Raw{read(Role::topic)}, Raw{read(Role::key)},
                  Raw{read(Role::type)}, Raw{read(Role::content_type)}, Raw{created_at()},
                  Raw{read(Role::headers)}, Raw{read(Role::payload)});
  Statement outer(
      "SELECT r.row_id, ? r.created, ?, ?, ?, CASE WHEN ? THEN r.headers END, CASE WHEN ? THEN r.payload END",
      names, size, fits, names_fit, fits, fits);
  for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
    const Raw name{header_name(index)};
    inner.add(", ? AS ?", Raw{engine_.read(layout_.header_columns[index].second, Engine::Reading::bytes)},
              name);
    outer.add(", CASE WHEN ? THEN r.? END", fits, name);
  }
  return outer.add(" FROM (? FROM ? WHERE ? ?) AS r", inner, keyed_table_, condition,
                   Raw{std::string(engine_.traits().fence)});
}

void OutboxTable::fetch(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
                        std::int64_t max_content_bytes, Fetched& fetched) const {
  for (const auto wanted : row_ids) fetched.by_row_id.erase(wanted);
  sql::in_chunks(row_ids, engine_.traits().rows_per_statement, [&](auto chunk) {
    fetched.results.push_back(connection.run(select_content(unpublished_with_key(chunk), max_content_bytes)));
    for (const sql::Row row : fetched.results.back().rows)
      fetched.by_row_id[row[fetched_column::row_id].text] = row;
  });
}

std::int64_t OutboxTable::content_bytes(sql::Row fetched) { return fetched[fetched_column::size].number; }

bool OutboxTable::has_content(sql::Row fetched) { return fetched[fetched_column::fits].is_true(); }

Record OutboxTable::to_record(sql::Row fetched, Batch& batch, std::int64_t max_event_bytes) const {
  using namespace fetched_column;
  const auto created_at = fetched[created].maybe_time();
  RowValues values{.id = fetched[id].maybe_text(),
                   .topic = fetched[topic].maybe_text(),
                   .key = fetched[key].maybe_text(),
                   .type = fetched[type].maybe_text(),
                   .content_type = fetched[content_type].maybe_text(),
                   .created_at = created_at ? *created_at : wall_time()};
  const bool is_oversize = content_bytes(fetched) > max_event_bytes || !has_content(fetched);
  if (!is_oversize) {
    values.headers = fetched[headers].maybe_text();
    values.payload = fetched[payload].maybe_text();
    for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
      values.header_columns.push_back(fetched[first_header + index].maybe_text());
    }
  }
  Record record = map_row(layout_, values, batch);
  record.row_id = batch.keep(fetched[row_id].text);
  if (is_oversize) record.oversize = fetched[names_fit].is_true() ? content_bytes(fetched) : overlong::size;
  return record;
}

}  // namespace outferry::table

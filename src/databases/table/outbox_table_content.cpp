// The part of OutboxTable that turns rows into records.

#include <fmt/format.h>

#include "core/overlong.hpp"
#include "databases/table/outbox_table.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

using sql::Raw;
using sql::Statement;

// The columns of a fetched row. The header columns follow them.
enum Field : std::uint8_t {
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
  fields
};

bool is_binary(const Column* column) { return column != nullptr && column->kind == Kind::binary; }

std::string_view as_text(const sql::Cell& cell, const Column* column, Batch& batch) {
  return is_binary(column) ? batch.keep(bytes_as_text(cell.text)) : batch.keep(cell.text);
}

// A name in a binary column is nearly always text. Other bytes could not even be parked.
std::string_view as_name(const sql::Cell& cell, const Column* column, Batch& batch) {
  return as_text(cell, is_binary(column) && !is_storable_text(cell.text) ? column : nullptr, batch);
}

}  // namespace

std::string bytes_as_text(std::string_view bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) fmt::format_to(std::back_inserter(hex), "{:02x}", byte);
  if (bytes.size() == 16) {
    for (const std::size_t place : {8, 13, 18, 23}) hex.insert(place, 1, '-');
  }
  return hex;
}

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

  Statement inner(
      "SELECT ? AS row_id, ? AS id, ? AS topic, ? AS event_key, ? AS type, ? AS content_type, ? AS created, "
      "? AS headers, ? AS payload",
      row_id_, Raw{read(Role::id)}, Raw{read(Role::topic)}, Raw{read(Role::key)}, Raw{read(Role::type)},
      Raw{read(Role::content_type)}, Raw{created_at()}, Raw{read(Role::headers)}, Raw{read(Role::payload)});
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
    for (const sql::Row row : fetched.results.back().rows) fetched.by_row_id[row[row_id].text] = row;
  });
}

std::int64_t OutboxTable::content_bytes(sql::Row fetched) { return fetched[size].number; }

bool OutboxTable::has_content(sql::Row fetched) { return fetched[fits].number != 0; }

// The row's own headers are not parsed here. If they are no object, routing will say so.
std::string_view OutboxTable::headers_of(sql::Row fetched, Batch& batch) const {
  const auto own = trim(fetched[headers].text);
  const bool has_own = !own.empty() && own != "null";
  if (has_own && !own.starts_with('{')) return batch.keep(own);
  std::string object;
  for (std::size_t index = 0; index < layout_.header_columns.size(); ++index) {
    const auto& [name, column] = layout_.header_columns[index];
    if (fetched[fields + index].is_null) continue;
    append_json_string(object += object.empty() ? '{' : ',', name);
    append_json_string(object += ':', as_text(fetched[fields + index], &column, batch));
  }
  if (object.empty()) return batch.keep(own);
  const auto rest = has_own ? trim(own.substr(1)) : "}";
  return batch.keep(object.append(rest.starts_with('}') ? "" : ",").append(rest));
}

Record OutboxTable::to_record(sql::Row fetched, Batch& batch, std::int64_t max_event_bytes) const {
  const auto text = [&](Field field, Role role) {
    return as_text(fetched[field], layout_.find(role), batch);
  };
  const auto name = [&](Field field, Role role) {
    return as_name(fetched[field], layout_.find(role), batch);
  };
  auto whole_topic = name(topic, Role::topic);
  const bool has_topic = layout_.find(Role::topic) == nullptr || !whole_topic.empty();
  if (has_topic && !layout_.topic_prefix.empty()) {
    whole_topic = batch.keep(layout_.topic_prefix + std::string(whole_topic));
  }
  Record record{
      .id = text(id, Role::id),
      .topic = whole_topic,
      .key = fetched[key].is_null ? std::nullopt : std::optional(text(key, Role::key)),
      .type = name(type, Role::type),
      .content_type =
          fetched[content_type].is_null ? layout_.content_type() : name(content_type, Role::content_type),
      .created_at = fetched[created].is_null ? wall_time() : Timestamp(Duration(fetched[created].number)),
      .row_id = batch.keep(fetched[row_id].text)};
  if (content_bytes(fetched) > max_event_bytes || !has_content(fetched)) {
    record.oversize = fetched[names_fit].number != 0 ? content_bytes(fetched) : overlong::size;
    return record;
  }
  record.headers = headers_of(fetched, batch);
  if (!fetched[payload].is_null) record.payload = batch.keep(fetched[payload].text);
  return record;
}

}  // namespace outferry::table

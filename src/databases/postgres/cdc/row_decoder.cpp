#include "databases/postgres/cdc/row_decoder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "sources/table/epoch.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/units.hpp"

namespace outferry::postgres::cdc {

using table::Role;

RowDecoder::RowDecoder(debezium::RowLayout layout, const debezium::RouterOptions& options)
    : layout_(std::move(layout)) {
  if (layout_.is_routed) router_.emplace(layout_, options);
}

bool RowDecoder::bind(std::span<const std::string_view> columns) {
  places_.clear();
  for (const auto name : columns) places_.emplace(name, places_.size());
  has_needed_columns_ =
      std::ranges::all_of(std::array{Role::id, Role::topic, Role::key, Role::payload}, [&](Role role) {
        const auto* column = layout_.layout.find(role);
        return column == nullptr || places_.contains(column->name);
      });
  return has_needed_columns_;
}

Value RowDecoder::text_of(std::string_view column) const {
  const auto found = places_.find(column);
  return found == places_.end() ? Value() : row_[found->second];
}

table::Value RowDecoder::decode(const table::Column& column, Batch& scratch) const {
  const Value text = text_of(column.name);
  if (!text) return text;
  if (column.kind == table::Kind::boolean) return text == "t" ? "true" : "false";
  if (column.kind == table::Kind::binary) {
    // Only a row from before the column became binary has another form, and its text is then its bytes.
    const auto bytes = text->starts_with("\\x") ? from_hex(text->substr(2)) : std::nullopt;
    return bytes ? scratch.keep(*bytes) : text;
  }
  // Debezium keeps the padding of character(n).
  if (!router_ && column.type.starts_with("character("))
    return text->substr(0, text->find_last_not_of(' ') + 1);
  return text;
}

// Empty for a time that RFC 3339 cannot write, such as infinity.
std::optional<Timestamp> RowDecoder::created_at() const {
  const table::Column* column = layout_.layout.find(Role::created_at);
  const Value text = column != nullptr ? text_of(column->name) : Value();
  if (!text) return std::nullopt;
  if (column->kind != table::Kind::integer) return parse_utc_timestamp(*text);
  const auto number = parse_integer(*text);
  return number ? std::optional(table::time_from_epoch(*number)) : std::nullopt;
}

std::string RowDecoder::row_as_json() const {
  JsonObject object;
  for (const auto& [name, place] : places_) {
    if (const Value& value = row_[place]) object.add_text(name, *value);
  }
  return std::move(object).finish();
}

Record RowDecoder::record_of(std::span<const Value> row, Timestamp committed_at, Batch& owner) {
  row_ = row;
  Batch scratch;
  const auto of_column = [&](const table::Column& column) { return decode(column, scratch); };
  const auto of_role = [&](Role role) {
    const table::Column* column = layout_.layout.find(role);
    return column != nullptr ? of_column(*column) : table::Value();
  };
  table::RowValues values{.id = of_role(Role::id), .key = of_role(Role::key), .created_at = committed_at};
  if (!has_needed_columns_) {
    const Record names = table::map_row(layout_.layout, values, owner);
    return {.id = values.id ? names.id : "row-with-other-columns",
            .key = names.key,
            .payload = owner.keep(row_as_json()),
            .content_type = "application/json",
            .created_at = committed_at};
  }
  values.topic = of_role(Role::topic);
  values.type = of_role(Role::type);
  values.content_type = of_role(Role::content_type);
  values.headers = of_role(Role::headers);
  values.payload = of_role(Role::payload);
  values.created_at = created_at().value_or(committed_at);
  for (const auto& [name, column] : layout_.layout.header_columns)
    values.header_columns.push_back(of_column(column));
  return router_ ? router_->map_row(std::move(values), of_column, owner)
                 : table::map_row(layout_.layout, values, owner);
}

}  // namespace outferry::postgres::cdc

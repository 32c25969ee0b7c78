#include "sources/table/row_mapper.hpp"

#include <utility>

#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

bool is_binary(const Column* column) { return column != nullptr && column->kind == Kind::binary; }

// Sixteen bytes are written as the UUID that they usually are, and any others as hex.
std::string bytes_as_text(std::string_view bytes) {
  std::string hex = to_hex(bytes);
  if (bytes.size() == 16) {
    for (const std::size_t place : {8, 13, 18, 23}) hex.insert(place, 1, '-');
  }
  return hex;
}

// The text of an id, a key or a header.
std::string_view identifier_text(std::string_view value, const Column* column, Batch& owner) {
  return is_binary(column) ? owner.keep(bytes_as_text(value)) : owner.keep(value);
}

// The text of a topic or a type, which even in a binary column is nearly always text. Other bytes are written
// as by bytes_as_text(), because they could not be parked as they are.
std::string_view name_text(std::string_view value, const Column* column, Batch& owner) {
  return is_binary(column) && !is_storable_text(value) ? owner.keep(bytes_as_text(value)) : owner.keep(value);
}

std::string_view topic_of(const Layout& layout, const RowValues& row, Batch& owner) {
  const Column* column = layout.find(Role::topic);
  if (column == nullptr) return owner.keep(layout.topic_prefix);
  const auto name = name_text(row.topic.value_or(""), column, owner);
  return name.empty() || layout.topic_prefix.empty() ? name
                                                     : owner.keep(layout.topic_prefix + std::string(name));
}

std::string_view headers_of(const Layout& layout, const RowValues& row, Batch& owner, MoreHeaders more) {
  JsonObject added = std::move(more.before);
  for (std::size_t index = 0; index < row.header_columns.size(); ++index) {
    const auto& [name, column] = layout.header_columns[index];
    if (const Value& value = row.header_columns[index])
      added.add_text(name, identifier_text(*value, &column, owner));
  }
  added.add_members(more.after);
  const auto own = trim(row.headers.value_or(""));
  const bool has_own = !own.empty() && own != "null";
  // Headers that are not an object stay as they are, for routing to report.
  if (added.is_empty() || (has_own && !own.starts_with('{'))) return owner.keep(own);
  return owner.keep(has_own ? std::move(added).finish_with(own) : std::move(added).finish());
}

}  // namespace

Record map_row(const Layout& layout, const RowValues& row, Batch& owner, MoreHeaders more) {
  return {.id = identifier_text(row.id.value_or(""), layout.find(Role::id), owner),
          .topic = topic_of(layout, row, owner),
          .key = row.key ? Value(identifier_text(*row.key, layout.find(Role::key), owner)) : Value(),
          .payload = row.payload ? Value(owner.keep(*row.payload)) : Value(),
          .type = name_text(row.type.value_or(""), layout.find(Role::type), owner),
          .content_type = row.content_type
                              ? name_text(*row.content_type, layout.find(Role::content_type), owner)
                              : layout.content_type(),
          .headers = headers_of(layout, row, owner, std::move(more)),
          .created_at = row.created_at};
}

}  // namespace outferry::table

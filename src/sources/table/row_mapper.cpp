#include "sources/table/row_mapper.hpp"

#include <algorithm>
#include <utility>

#include "sources/table/hstore.hpp"
#include "sources/undecodable.hpp"
#include "support/encoding.hpp"
#include "support/header_parser.hpp"
#include "support/moment.hpp"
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
    const auto& [name, source] = layout.header_columns[index];
    if (const Value& value = row.header_columns[index])
      added.add_text(name, identifier_text(*value, &source, owner));
  }
  added.add_members(more.after);
  const Column* column = layout.find(Role::headers);
  const bool is_hstore = row.headers && column != nullptr && column->kind == Kind::hstore;
  const std::string converted = is_hstore ? hstore_as_json(*row.headers) : "";
  const std::string_view own = is_hstore ? std::string_view(converted) : trim(row.headers.value_or(""));
  const bool has_own = !own.empty() && !HeaderParser::means_none(own, HeaderParser::Style::framework);
  // Headers that are not an object stay as they are, for routing to report, but only text can be parked.
  if (has_own && !is_storable_text(own)) return "(not UTF-8)";
  if (added.is_empty() || (has_own && !own.starts_with('{'))) return owner.keep(own);
  return owner.keep(has_own ? std::move(added).finish_with(own) : std::move(added).finish());
}

// Headers that cannot be parsed give nothing here, and routing reports them.
void take_roles_from_headers(const Layout& layout, Record& record, Batch& owner) {
  thread_local HeaderParser parser(HeaderParser::Style::framework);
  std::vector<Header> headers;
  if (record.headers.empty() || !parser.parse(record.headers, owner, headers).empty()) return;
  for (const auto& [role, name] : layout.from_headers) {
    auto found = std::ranges::find(headers, name, &Header::name);
    if (found == headers.end())
      found = std::ranges::find(headers, lowercase(name),
                                [](const Header& header) { return lowercase(header.name); });
    if (found == headers.end()) continue;
    // A row whose due time the database could not read has been taken for due.
    const bool is_bad_time = role == Role::due_at && (!parse_timestamp(found->value) ||
                                                      found->value.find(':') == std::string_view::npos);
    if (is_bad_time || !is_storable_text(found->value)) return make_undecodable(record);
    if (role == Role::topic) record.topic = found->value;
    if (role == Role::key) record.key = found->value;
    if (role == Role::type) record.type = found->value;
    if (role == Role::content_type) record.content_type = found->value;
  }
}

}  // namespace

void make_undecodable(Record& record) {
  record.topic = "";
  record.type = undecodable::type;
}

Record map_row(const Layout& layout, const RowValues& row, Batch& owner, MoreHeaders more) {
  Record record{.id = identifier_text(row.id.value_or(""), layout.find(Role::id), owner),
                .topic = topic_of(layout, row, owner),
                .key = row.key ? Value(identifier_text(*row.key, layout.find(Role::key), owner)) : Value(),
                .payload = row.payload ? Value(owner.keep(*row.payload)) : Value(),
                .type = name_text(row.type.value_or(""), layout.find(Role::type), owner),
                .content_type = row.content_type
                                    ? name_text(*row.content_type, layout.find(Role::content_type), owner)
                                    : owner.keep(layout.content_type()),
                .headers = headers_of(layout, row, owner, std::move(more)),
                .created_at = row.created_at};
  if (!unwrap(layout.envelope, record, owner)) make_undecodable(record);
  if (!layout.from_headers.empty()) take_roles_from_headers(layout, record, owner);
  if (layout.empty_key_is_none && record.key == "") record.key.reset();
  return record;
}

}  // namespace outferry::table

#include "sources/table/roles.hpp"

#include <algorithm>

namespace outferry::table {
namespace {

constexpr RoleNames role_names[] = {
    {Role::id, "id", "id", "eventid messageid uuid"},
    {Role::topic, "topic", "topic aggregatetype", "destination stream subject channel queue routingkey"},
    {Role::key, "key", "aggregateid key", "partitionkey messagekey eventkey entityid streamid"},
    {Role::type, "type", "eventtype type", "messagetype eventname kind"},
    {Role::payload, "payload", "payload", "body data content message event"},
    {Role::headers, "headers", "headers", "metadata meta header headerbag messageheaders"},
    {Role::content_type, "content_type", "contenttype", "mimetype"},
    {Role::created_at, "created_at", "createdat", "occurredat occurredon insertedat created timestamp"},
    {Role::order, "order", "", "seq sequence position createdat occurredat occurredon insertedat created"},
    {Role::due_at, "due_at", "",
     "dueat availableat scheduledat scheduledfor scheduledtime deliverat deliverafter notbefore sendat "
     "sendafter "
     "publishat publishafter processat processafter runat executeat visibleat enqueuetime delayeduntil "
     "delayuntil "
     "nextattemptat nextretryat"},
    {Role::abandoned_at, "abandoned_at", "", "abandonedat cancelledat canceledat discardedat deletedat"},
    {Role::published_at, "published_at", "publishedat", "sentat processedat dispatchedat deliveredat"},
    {Role::published, "published", "published", "status state sent processed ispublished dispatched"},
    {Role::attempts, "attempts", "attempts", "retries retrycount attemptcount"},
    {Role::last_error, "last_error", "lasterror", "error errormessage"},
};

bool is_any(Kind kind, std::initializer_list<Kind> kinds) { return std::ranges::count(kinds, kind) > 0; }

}  // namespace

std::span<const RoleNames> all_roles() { return role_names; }

const RoleNames& names_of(Role role) { return role_names[static_cast<std::size_t>(role)]; }

std::string_view unmet_need(Role role, const Column& column, const Description& table, Reading reading) {
  const Kind kind = column.kind;
  const bool is_single_value = !is_any(kind, {Kind::hstore, Kind::large_object, Kind::other});
  const bool is_content = role == Role::payload || role == Role::headers;
  if (is_content && kind == Kind::large_object) {
    return reading == Reading::log
               ? "its bytes in the row, since the log lacks large objects; use --mode poll"
               : "";
  }
  const auto unless = [](bool fits, std::string_view need) { return fits ? "" : need; };
  switch (role) {
    case Role::created_at:
    case Role::due_at:
    case Role::abandoned_at:
    case Role::published_at:
      return unless(is_time(kind) || kind == Kind::integer || (kind == Kind::text && table.has_times_as_text),
                    "a time, or an integer that counts from 1970");
    case Role::published:
      return unless(is_any(kind, {Kind::boolean, Kind::integer, Kind::text, Kind::scalar, Kind::binary}),
                    "a boolean, an integer, text or an enum; a time goes in columns.published_at");
    case Role::attempts:
      return unless(kind == Kind::integer, "an integer");
    case Role::last_error:
      return unless(kind == Kind::text, "text");
    case Role::headers:
      return unless(is_any(kind, {Kind::json, Kind::text, Kind::binary, Kind::hstore}),
                    "JSON, as such or in text or bytes, or an hstore");
    case Role::order:
      return unless(is_single_value && kind != Kind::json && kind != Kind::boolean,
                    "values that can be sorted");
    case Role::payload:
      return unless(is_single_value, "JSON, text, XML, bytes or a large object");
    default:
      return unless(is_single_value, "text, bytes, a number, a UUID, an enum, a boolean or a time");
  }
}

bool is_named_as_status(const Column& column) {
  const auto name = squeezed(column.name);
  return name.starts_with("status") || name.ends_with("status") || name.ends_with("state");
}

}  // namespace outferry::table

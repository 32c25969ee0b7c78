#include "databases/postgres/common/column_types.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace outferry::postgres {

void set_kind(table::Column& column, std::string_view output_function) {
  using table::Kind;
  constexpr std::pair<Kind, std::string_view> functions[] = {
      {Kind::integer, "int2out int4out int8out"},
      {Kind::boolean, "boolout"},
      {Kind::uuid, "uuid_out"},
      {Kind::text, "textout varcharout bpcharout nameout citextout"},
      {Kind::json, "json_out jsonb_out"},
      {Kind::binary, "byteaout"},
      {Kind::time, "timestamptz_out"},
      {Kind::local_time, "timestamp_out date_out"},
      {Kind::hstore, "hstore_out"},
      {Kind::large_object, "oidout"},
      {Kind::scalar,
       "enum_out numeric_out float4out float8out xml_out charout time_out timetz_out interval_out inet_out "
       "cidr_out macaddr_out macaddr8_out bit_out varbit_out xid8out pg_lsn_out ltree_out ulid_out"}};
  const auto* found = std::ranges::find_if(functions, [&](const auto& entry) {
    return std::ranges::count(split(entry.second, ' '), output_function) > 0;
  });
  column.kind = found != std::end(functions) ? found->first : Kind::other;
  column.is_padded = output_function == "bpcharout";
}

}  // namespace outferry::postgres

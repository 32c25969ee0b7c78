#include "sources/debezium/connect_json.hpp"

#include "support/encoding.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::debezium {
namespace {

using namespace std::chrono;

constexpr std::size_t time_size = std::string_view("2000-01-01 00:00:00").size();
constexpr std::size_t max_precision = 6;

// The digits after the second: 3 for "timestamp(3) with time zone".
std::size_t precision_of(const table::Column& column) {
  const auto open = column.type.find('(');
  return open == std::string::npos ? max_precision : column.type[open + 1] - '0';
}

// Debezium writes a zoned time with as many digits as its column has, and any other as a number since 1970.
void append_time(std::string& out, const table::Column& column, Timestamp time) {
  const auto precision = precision_of(column);
  const auto since_1970 = time.time_since_epoch();
  if (column.kind == table::Kind::time) {
    append_json_string(out, rfc3339(time).substr(0, time_size + (precision > 0 ? 1 + precision : 0)) + "Z");
  } else if (column.type == "date") {
    out += std::to_string(floor<days>(since_1970).count());
  } else {
    out += std::to_string(precision <= 3 ? floor<milliseconds>(since_1970).count() : since_1970.count());
  }
}

}  // namespace

void append_connect_json(std::string& out, const table::Column& column, table::Value value) {
  using table::Kind;
  const auto text = value.value_or("");
  if (!value) {
    out += "null";
  } else if (const auto time = table::is_time(column.kind) ? parse_utc_timestamp(text) : std::nullopt) {
    append_time(out, column, *time);
  } else if (column.kind == Kind::boolean || (column.kind == Kind::integer && parse_integer(text))) {
    out += text;
  } else if (column.kind == Kind::binary) {
    append_base64(out += '"', text);
    out += '"';
  } else {
    append_json_string(out, text);
  }
}

}  // namespace outferry::debezium

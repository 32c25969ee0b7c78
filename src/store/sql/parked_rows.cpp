#include "store/sql/parked_rows.hpp"

#include <array>

#include "core/overlong.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t max_error_bytes = 1000;

}  // namespace

Statement bounded_name_column(const Connection& connection, const char* column, std::int64_t max_name_bytes) {
  return {"CASE WHEN ? > ? THEN '?' ELSE ? END AS ?",
          connection.size_of("parked", column),
          literal(max_name_bytes),
          Raw{std::string(overlong::stand_in)},
          Raw{column},
          Raw{column}};
}

Statement record_columns(Connection& connection, std::int64_t max_name_bytes,
                         std::optional<std::int64_t> max_content_bytes) {
  const std::array names{"id", "topic", "event_key", "type", "content_type"};
  const auto is_long = [&](const char* column) {
    return Statement("? > ?", connection.size_of("parked", column), literal(max_name_bytes));
  };
  const auto bounded = [&](const char* column) {
    return bounded_name_column(connection, column, max_name_bytes);
  };
  Statement content("NULL AS payload, NULL AS headers");
  Statement oversize("CASE WHEN ? THEN ?", join(names, " OR ", is_long), literal(overlong::size));
  if (max_content_bytes) {
    connection.allow_values_up_to(*max_content_bytes);
    const Statement size("? + ?", connection.size_of("parked", "payload"),
                         connection.size_of("parked", "headers"));
    const Statement fits("? <= ?", size, literal(*max_content_bytes));
    content = {"CASE WHEN ? THEN payload END AS payload, CASE WHEN ? THEN headers END AS headers", fits,
               fits};
    oversize.add(" WHEN NOT ? THEN ?", fits, size);
  }
  return {"?, ?, created_us, seq, row_id, ? ELSE oversize END AS oversize, resend, partition_number",
          join(names, ", ", bounded), content, oversize};
}

Record record_from(Row row) {
  const auto partition = row["partition_number"].maybe_number();
  return {.id = row["id"].text,
          .topic = row["topic"].text,
          .key = row["event_key"].maybe_text(),
          .payload = row["payload"].maybe_text(),
          .type = row["type"].text,
          .content_type = row["content_type"].text,
          .headers = row["headers"].text,
          .created_at = Timestamp(Duration(row["created_us"].number)),
          .seq = row["seq"].number,
          .row_id = row["row_id"].text,
          .oversize = row["oversize"].number,
          .resend = row["resend"].number,
          .partition = partition ? std::optional(static_cast<std::int32_t>(*partition)) : std::nullopt};
}

Statement bounded_error_column() {
  return {"substr(last_error, 1, ?) AS last_error", literal(max_error_bytes)};
}

std::string storable_error(std::string_view error, bool in_unicode) {
  return in_unicode ? printable(error, max_error_bytes) : printable_ascii(error, max_error_bytes);
}

ParkedRef ref_of(Row row) { return {row["pipeline"].string(), row["shard"].number, row["ordinal"].number}; }

Statement is_event(const ParkedRef& ref) {
  return {"pipeline = ? AND shard = ? AND ordinal = ?", ref.pipeline, ref.lease, ref.ordinal};
}

Statement same_event_as(Row row) { return is_event(ref_of(row)); }

}  // namespace outferry::sql

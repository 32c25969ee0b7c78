#include "databases/postgres/polling/event_table.hpp"

#include "databases/postgres/polling/cursor_position.hpp"
#include "databases/postgres/polling/partitions.hpp"
#include "support/units.hpp"

namespace outferry::postgres {
namespace {

class PostgresEventTable final : public managed::EventTable {
 public:
  sql::Statement delivered_predicate(const std::string& position) const override {
    return CursorPosition::parse(position).is_done();
  }

  std::optional<std::string> earliest(const std::string& one, const std::string& other) const override {
    const auto position = CursorPosition::earliest(CursorPosition::parse(one), CursorPosition::parse(other));
    return position ? std::optional(position->text()) : std::nullopt;
  }

  sql::Statement created() const override { return "created_at"; }

  // Without the subquery, the text would be parsed for every row.
  sql::Statement created_before(Timestamp time) const override {
    return {"created_at < (SELECT ?::timestamptz)", rfc3339(time)};
  }

  sql::Statement content_bytes(std::string_view /*table*/) const override {
    return "coalesce(octet_length(payload), 0)::bigint + coalesce(octet_length(headers::text), 0)";
  }

  sql::Statement bytes_at(std::string_view column, std::int64_t offset, std::int64_t size) const override {
    const sql::Raw bytes{column == "payload" ? "payload" : "convert_to(headers::text, 'UTF8')"};
    return {"substring(? FROM ? FOR ?)", bytes, sql::literal(offset + 1), sql::literal(size)};
  }

  bool can_delete_by_range() const override { return true; }
  const managed::Partitions* partitions() const override { return &event_partitions(); }
};

}  // namespace

const managed::EventTable& event_table() {
  static const PostgresEventTable table;
  return table;
}

}  // namespace outferry::postgres

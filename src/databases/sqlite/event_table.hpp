#pragma once

#include "databases/event_table.hpp"

namespace outferry::sqlite {

// A time that SQLite cannot read becomes the present.
inline constexpr const char* created_us =
    "CAST(round((coalesce(julianday(created_at, 'auto'), julianday('now')) - 2440587.5) * 86400000) AS "
    "INTEGER) * 1000";

// Any column may hold a value of any type.
class SqliteEventTable final : public EventTable {
 public:
  sql::Statement created() const override { return created_us; }
  sql::Statement created_before(Timestamp time) const override {
    return {"? < ?", created(), time.time_since_epoch().count()};
  }
  sql::Statement content_bytes() const override {
    return "coalesce(length(payload), 0) + coalesce(length(headers), 0)";
  }
  sql::Statement payload() const override {
    return "iif(typeof(payload) = 'blob', payload, CAST(payload AS TEXT))";
  }
  sql::Statement as_text(const char* column) const override { return {"CAST(? AS TEXT)", sql::Raw{column}}; }
};

}  // namespace outferry::sqlite

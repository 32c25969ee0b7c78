#pragma once

#include "sources/managed/counter_position.hpp"

namespace outferry::sqlite {

// A time that SQLite cannot read becomes the present.
inline constexpr const char* created_us = R"(
    CAST(round((coalesce(julianday(created_at, 'auto'), julianday('now')) - 2440587.5) * 86400000) AS INTEGER) * 1000)";

// SQLite lets any column hold a value of any type, so values are cast where their type matters.
class SqliteEventTable final : public managed::CountedEventTable {
 public:
  sql::Statement delivered_predicate(const std::string& position) const override {
    return {"seq <= ?", managed::counter_position(position)};
  }
  sql::Statement created() const override { return created_us; }
  sql::Statement content_bytes() const override {
    return "coalesce(length(payload), 0) + coalesce(length(headers), 0)";
  }
  sql::Statement payload() const override {
    return "iif(typeof(payload) = 'blob', payload, CAST(payload AS TEXT))";
  }
  sql::Statement as_text(const char* column) const override { return {"CAST(? AS TEXT)", sql::Raw{column}}; }
};

inline const SqliteEventTable event_table;

}  // namespace outferry::sqlite

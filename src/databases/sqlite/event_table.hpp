#pragma once

#include "databases/sqlite/large_values.hpp"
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
  sql::Statement content_bytes(std::string_view table) const override {
    const auto name = "outferry_" + std::string(table);
    return {"? + ?", sql::Raw{size_of({name, "payload"})}, sql::Raw{size_of({name, "headers"})}};
  }
  sql::Statement bytes_at(std::string_view column, std::int64_t offset, std::int64_t size) const override {
    return {"?", sql::Raw{sqlite::bytes_at({"outferry_events", column}, offset, size)}};
  }
  sql::Statement payload() const override {
    return "iif(typeof(payload) = 'blob', payload, CAST(payload AS TEXT))";
  }
  sql::Statement as_text(const char* column) const override { return {"CAST(? AS TEXT)", sql::Raw{column}}; }
};

inline const SqliteEventTable event_table;

}  // namespace outferry::sqlite

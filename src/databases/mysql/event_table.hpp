#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sources/managed/counter_position.hpp"

namespace outferry::mysql {

inline constexpr const char* created_us = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', created_at)";

class MysqlEventTable final : public managed::CountedEventTable {
 public:
  sql::Statement delivered_predicate(const std::string& position) const override {
    return {"COALESCE(commit_order <= ?, FALSE)", managed::counter_position(position)};
  }
  sql::Statement created() const override { return created_us; }
  sql::Statement content_bytes(std::string_view /*table*/) const override { return "content_bytes"; }
  sql::Statement bytes_at(std::string_view column, std::int64_t offset, std::int64_t size) const override {
    return {"SUBSTRING(CAST(? AS BINARY), ?, ?)", sql::Raw{std::string(column)}, offset + 1, size};
  }

  // The rows are found by a join, since only that makes sure of lookups by key. A scan would wait for the
  // lock on any uncommitted row that it met.
  sql::Statement remove(std::span<const std::int64_t> seqs, const sql::Statement& condition) const override {
    return {R"(
        DELETE e FROM JSON_TABLE(?, '$[*]' COLUMNS (wanted BIGINT PATH '$')) chosen
        STRAIGHT_JOIN {events} e FORCE INDEX (PRIMARY) ON e.seq = chosen.wanted WHERE ?)",
            fmt::format("[{}]", fmt::join(seqs, ",")), condition};
  }
};

inline const MysqlEventTable event_table;

}  // namespace outferry::mysql

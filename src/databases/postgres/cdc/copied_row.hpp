#pragma once

#include <nlohmann/json.hpp>

#include "databases/postgres/cdc/row_decoder.hpp"
#include "sql/statement.hpp"

namespace outferry::postgres::cdc {

// A row as outferry.handover keeps it: a JSON object with each column's text, as the log would have it. The
// member with the empty name has the columns' output functions, between commas and in the order of the
// columns' names. Release 0.1.0 neither writes nor reads that member.
class CopiedRow {
 public:
  // An expression that makes the object from a row of the table with the alias `t`.
  static sql::Statement expression(const table::Description& table);

  explicit CopiedRow(std::string_view json);
  CopiedRow(const CopiedRow&) = delete;
  CopiedRow& operator=(const CopiedRow&) = delete;

  const std::vector<LoggedColumn>& columns() const { return columns_; }
  std::span<const Value> values() const { return values_; }

 private:
  nlohmann::json cells_;
  std::vector<LoggedColumn> columns_;
  std::vector<Value> values_;
};

}  // namespace outferry::postgres::cdc

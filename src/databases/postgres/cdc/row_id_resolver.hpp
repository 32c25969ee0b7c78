#pragma once

#include <string>
#include <vector>

#include "databases/postgres/cdc/row_decoder.hpp"
#include "sources/table/outbox_table.hpp"

namespace outferry::postgres::cdc {

// Gives rows from the log the ids by which the ledger marks them in the table, as it does when polling.
class RowIdResolver {
 public:
  RowIdResolver(const table::Mapping& mapping, sql::Connection& connection);

  const table::OutboxTable& table() const { return table_; }

  // Notes the decoder's current row. Call this once for each event, just after the decoder has been given the
  // row.
  void add(const RowDecoder& decoder);
  // Sets the row id of each event that was added since the last call.
  void resolve(sql::Connection& connection, Batch& batch);

 private:
  table::OutboxTable table_;
  std::vector<table::Column> columns_;  // the columns that a row id is made of
  std::string rows_;                    // JSON arrays of those columns' values, each after a comma
};

}  // namespace outferry::postgres::cdc

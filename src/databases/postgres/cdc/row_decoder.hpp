#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "databases/postgres/cdc/pgoutput.hpp"
#include "sources/debezium/router.hpp"

namespace outferry::postgres::cdc {

// Turns the rows of a user's table, as the log has them, into the values that table::map_row() takes. The log
// has each value in PostgreSQL's text form, under pinned_formats(). For use by one thread.
class RowDecoder {
 public:
  RowDecoder(debezium::RowLayout layout, const debezium::RouterOptions& options);
  RowDecoder(const RowDecoder&) = delete;
  RowDecoder& operator=(const RowDecoder&) = delete;

  const debezium::RowLayout& layout() const { return layout_; }

  // Sets the columns of the rows that follow. False if they lack the id, the topic, the key or the payload.
  bool bind(std::span<const std::string_view> columns);

  // Maps a row to a record. A row that lacks a column which bind() requires becomes a record with no topic
  // and the whole row as its JSON payload, so that it is parked as dead, where an operator can see it.
  Record record_of(std::span<const Value> row, Timestamp committed_at, Batch& owner);

  // A column of the row last given, as the log has it.
  Value text_of(std::string_view column) const;

 private:
  table::Value decode(const table::Column& column, Batch& scratch) const;
  std::optional<Timestamp> created_at() const;
  std::string row_as_json() const;

  debezium::RowLayout layout_;
  std::optional<debezium::Router> router_;
  std::map<std::string, std::size_t, std::less<>> places_;  // of the bound columns, by name
  bool has_needed_columns_ = false;
  std::span<const Value> row_;
};

}  // namespace outferry::postgres::cdc

#pragma once

#include <optional>
#include <vector>

#include "core/event.hpp"
#include "sources/search.hpp"
#include "sql/connection.hpp"

namespace outferry::sql {

// An outbox table as a search reads it.
struct SearchView {
  Statement table;
  Statement columns;  // id, topic, event_key and type as text, and created_at, under these names
  std::optional<Statement> number;   // an indexed integer that is higher in newer rows
  std::vector<Statement> is_passed;  // for each shard, a condition for the rows that it has passed
  Statement is_set_aside = "1 = 0";
};

SearchPage search_table(Connection& connection, const SearchView& view, const EventQuery& query);

// The columns passed_by_0, passed_by_1 and so on, each after a comma. A column is 1 where its condition
// holds.
Statement passed_columns(const std::vector<Statement>& is_passed);
// Reads the column of passed_columns() that belongs to the record's shard.
bool is_passed_by_its_shard(Row row, const Record& record, std::size_t shards);

}  // namespace outferry::sql

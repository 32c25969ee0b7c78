#pragma once

#include <functional>
#include <string_view>

#include "sources/debezium/options.hpp"
#include "sources/debezium/topic_rewriter.hpp"
#include "sources/table/row_mapper.hpp"
#include "support/json_validator.hpp"

namespace outferry::debezium {

// Returns the value of any column of the current row.
using ColumnLookup = std::function<table::Value(const table::Column&)>;

// Changes the event that table::map_row() makes into the one that Debezium's outbox event router would. For
// use by one thread.
class Router {
 public:
  // The arguments must outlive the router.
  Router(const RowLayout& layout, const RouterOptions& options);

  Record map_row(table::RowValues row, const ColumnLookup& value_of, Batch& owner);

 private:
  std::string envelope(table::Value payload, const ColumnLookup& value_of);
  table::MoreHeaders extra_headers(const ColumnLookup& value_of) const;
  std::optional<std::int32_t> partition(const ColumnLookup& value_of) const;

  const RowLayout& layout_;
  const RouterOptions& options_;
  table::Layout without_prefix_;  // the rewriter adds the topic's prefix
  TopicRewriter rewriter_;
  JsonValidator validator_;
  bool has_envelope_;
};

}  // namespace outferry::debezium

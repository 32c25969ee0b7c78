#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/event.hpp"
#include "databases/published_rows.hpp"
#include "databases/sql/connection.hpp"

namespace outferry {

// What the ledger does to a table that keeps its progress in its own rows, which Record::row_id names.
class Marker {
 public:
  virtual ~Marker() = default;

  // The same however the user spelled it.
  virtual std::string table_name(sql::Connection& connection) const = 0;

  // The last step of a shared_rows_transaction().
  virtual void mark_done(sql::Connection& connection, const std::vector<std::string_view>& row_ids) const = 0;

  // For a table that has columns for them. Makes transactions of its own.
  virtual void note_failure(sql::Connection& connection, const std::vector<std::string_view>& row_ids,
                            std::int64_t attempts, const std::string& error) const = 0;

  // The row as it is now, in the batch's memory, if it is still there and unpublished.
  virtual std::optional<Record> read_again(sql::Connection& connection, std::string_view row_id, Batch& batch,
                                           std::int64_t max_event_bytes) const = 0;

  // For pruning. Throws ConfigError, with the reason, if the table cannot be pruned.
  virtual std::unique_ptr<PublishedRows> published_rows(sql::Connection& connection,
                                                        const std::string& pipeline) const = 0;
};

}  // namespace outferry

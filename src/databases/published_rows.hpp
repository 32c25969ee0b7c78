#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "databases/sql/connection.hpp"

namespace outferry {

// What pruning does to a user's table whose delivered rows are marked. Rows are named by their row ids.
class PublishedRows {
 public:
  virtual ~PublishedRows() = default;

  // Some rows, in the order of the table's key.
  struct Stretch {
    std::vector<std::string> removable;  // published, and expired
    std::int64_t pending = 0;            // expired, and yet to be sent
    bool has_young_rows = false;
    std::string next;  // the row after these; empty at the table's end
  };

  // Starts at that row, or at the first if `from` is empty. Gives nothing if that row is gone.
  virtual std::optional<Stretch> survey(sql::Connection& connection, const std::string& from,
                                        Timestamp cutoff, Timestamp now) const = 0;

  // Deletes those that are still published, and returns their number. The last step of a
  // shared_rows_transaction().
  virtual std::int64_t remove(sql::Connection& connection, const std::vector<std::string>& row_ids) const = 0;

  // Whether the key rises as rows are inserted.
  virtual bool is_oldest_first() const = 0;
};

}  // namespace outferry

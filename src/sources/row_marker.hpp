#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/event.hpp"

namespace outferry {

// The feature of a source whose table keeps the progress in its own rows: each delivered row is marked as
// published, or deleted. Record::row_id names a row. Only the ledger calls these methods.
class RowMarker {
 public:
  virtual ~RowMarker() = default;

  // Marks or deletes the rows. The ledger calls this as the last step of a transaction that proves its lease.
  virtual void mark_delivered(const std::vector<std::string_view>& row_ids) = 0;

  // Writes the attempts and the error into the rows, if the table has columns for them. Commits by itself.
  virtual void note_failure(const std::vector<std::string_view>& row_ids, std::int64_t attempts,
                            const std::string& error) = 0;

  // The row as it is now, in the batch's memory, if it is still there and unpublished.
  virtual std::optional<Record> read_again(std::string_view row_id, Batch& owner,
                                           std::int64_t max_event_bytes) = 0;
};

}  // namespace outferry

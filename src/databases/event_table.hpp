#pragma once

#include <optional>
#include <string>
#include <vector>

#include "databases/sql/connection.hpp"

namespace outferry {

// The rows created in a range of time, as a table that can be dropped.
struct Partition {
  std::string name;  // quoted for SQL
  std::optional<Timestamp> begin;
  Timestamp end;

  bool covers(Timestamp time) const { return time >= begin && time < end; }
};

struct PartitionContents {
  std::int64_t rows;
  std::string checksum;  // of their seqs
};

// Where pruning and replay differ between databases. The expressions suit {events} and {archive} alike.
class EventTable {
 public:
  virtual ~EventTable() = default;

  // When the row was created. Selected, it gives microseconds since 1970.
  virtual sql::Statement created() const = 0;
  virtual sql::Statement created_before(Timestamp time) const = 0;
  // The size of the payload and the headers, without reading the payload.
  virtual sql::Statement content_bytes() const = 0;
  virtual sql::Statement payload() const { return "payload"; }
  virtual sql::Statement as_text(const char* column) const { return column; }

  // Deletes the rows that `among` picks, whose numbers are `seqs`, and waits for no writer.
  virtual sql::Statement remove(const sql::Statement& among, std::span<const std::int64_t> /*seqs*/) const {
    return {"DELETE FROM {events} WHERE ?", among};
  }

  // Whether a large DELETE with a condition neither waits for writers nor makes them wait.
  virtual bool can_sweep() const { return false; }

  // Those of {events} that this connection may drop, oldest first.
  virtual std::vector<Partition> partitions(sql::Connection& /*connection*/) const { return {}; }
  // The steps of a transaction that drops a partition. The first keeps others from dropping it, and is false
  // if it is gone. The second gives nothing if a row must stay. Neither holds up a writer.
  virtual bool pin(sql::Connection& /*connection*/, const Partition& /*partition*/) const { return false; }
  virtual std::optional<PartitionContents> examine(sql::Connection& /*connection*/,
                                                   const Partition& /*partition*/,
                                                   const sql::Statement& /*must_stay*/) const {
    return std::nullopt;
  }
  // The last step commits. It drops nothing if the contents have changed, or if a writer would have to wait.
  virtual bool try_drop(sql::Connection& /*connection*/, const Partition& /*partition*/,
                        const PartitionContents& /*examined*/) const {
    return false;
  }
};

}  // namespace outferry

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/sharding.hpp"
#include "sql/connection.hpp"

namespace outferry::managed {

// The rows created in a range of time, as a table that can be dropped.
struct Partition {
  std::string name;  // quoted for SQL
  std::optional<Timestamp> begin;
  Timestamp end;

  bool covers(Timestamp time) const { return time >= begin && time < end; }
};

struct PartitionContents {
  std::int64_t rows;
  std::string checksum;  // of the rows' seqs
};

// The steps of one transaction that drops a partition of {events}. None of them holds up a writer.
class Partitions {
 public:
  virtual ~Partitions() = default;

  // The partitions that this connection may drop, oldest first.
  virtual std::vector<Partition> list(sql::Connection& connection) const = 0;

  // Keeps others from dropping the partition. False if it is gone already.
  virtual bool pin(sql::Connection& connection, const Partition& partition) const = 0;
  // Summarizes the partition's rows. Empty if any row meets `must_stay`.
  virtual std::optional<PartitionContents> examine(sql::Connection& connection, const Partition& partition,
                                                   const sql::Statement& must_stay) const = 0;
  // Drops the partition and commits. Drops nothing if the contents have changed since examine(), or if a
  // writer would have to wait.
  virtual bool try_drop(sql::Connection& connection, const Partition& partition,
                        const PartitionContents& examined) const = 0;
};

// What differs between SQL databases in the managed table, {events}, and in its archive, {archive}. Each
// database has one immutable instance. Its methods understand the position of every source that reads
// {events}.
class EventTable : public Sharding {
 public:
  // A condition that holds only for rows which the position has passed.
  virtual sql::Statement delivered_predicate(const std::string& position) const = 0;

  // An expression for when the row was created. Selected, it gives microseconds since 1970.
  virtual sql::Statement created() const = 0;
  virtual sql::Statement created_before(Timestamp time) const {
    return {"? < ?", created(), time.time_since_epoch().count()};
  }
  // The size of the payload and the headers, without reading them. `table` is "events" or "archive".
  virtual sql::Statement content_bytes(std::string_view table) const = 0;
  // Up to `size` bytes of the column "payload" or "headers" in {events}, from `offset` on.
  virtual sql::Statement bytes_at(std::string_view column, std::int64_t offset, std::int64_t size) const = 0;
  virtual sql::Statement payload() const { return "payload"; }
  virtual sql::Statement as_text(const char* column) const { return column; }

  // Deletes those of the rows with these numbers that meet the condition, and waits for no writer.
  virtual sql::Statement remove(std::span<const std::int64_t> seqs, const sql::Statement& condition) const;

  // Whether a large DELETE with a condition neither waits for writers nor makes them wait.
  virtual bool can_delete_by_range() const { return false; }

  // Null if the database has no partitioned tables.
  virtual const Partitions* partitions() const { return nullptr; }
};

}  // namespace outferry::managed

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "databases/postgres/cdc/pgoutput.hpp"
#include "databases/postgres/common/connection.hpp"
#include "databases/postgres/common/log_position.hpp"
#include "sources/source.hpp"

namespace outferry::postgres::cdc {

// The table's side of a moment in the log. It holds for a position that has got as far as `lsn`.
struct Sample {
  std::optional<std::int64_t> log_only;  // empty while a transaction that was counted is still open
  std::optional<std::string> polling;
  Lsn lsn = 0;
};

// What differs between the managed table and a user's own. One thread uses it, with one connection.
class Capture {
 public:
  virtual ~Capture() = default;

  // Quoted, and with its schema.
  virtual std::string table() const = 0;
  // The managed table travels in binary, and has outferry.emit() beside it.
  virtual bool is_managed() const = 0;
  // Throws ConfigError if the table cannot be captured.
  virtual void check() = 0;

  // Changes when there may be new events that the table does not have.
  virtual std::int64_t count_log_only() = 0;
  // What would be missing if the relay went on from the table alone, or nothing.
  virtual std::string find_missing(const LogPosition& position) = 0;
  // Leaves `lsn` to the caller, who must read it afterwards.
  virtual Sample sample() = 0;

  // Sets `handover` to the rows that `at_slot` sees and the position has not passed. That connection is in a
  // transaction with the new slot's snapshot.
  virtual void begin_handover(Connection& at_slot, const std::string& pipeline, LogPosition& position) = 0;
  // The next of those rows. Moves the position past them, and in the end sets `handover` to none.
  virtual Batch read_handover(const ReaderStart& start, BatchLimits limits, LogPosition& position) = 0;
  // The ledger has stored this position.
  virtual void release(const LogPosition& /*position*/) {}

  // The columns of the rows that follow.
  virtual void bind(const Relation& relation) = 0;
  virtual Record record_of(std::span<const Value> row, Timestamp committed_at, Batch& owner) = 0;
  // Runs on each batch of those records before it is passed on.
  virtual void complete(Batch& /*batch*/) {}
  // Whether the table lacks the last row given to record_of(), which has been committed and is not yet sent.
  virtual bool last_row_is_gone() { return false; }
};

}  // namespace outferry::postgres::cdc

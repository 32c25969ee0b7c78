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

// The state of the table at one moment in the log. A sample is valid for a position that has reached `lsn`.
struct Sample {
  std::optional<std::int64_t> log_only;  // empty while a transaction that was counted is still open
  std::optional<std::string> polling;
  Lsn lsn = 0;
};

// The part of CDC that differs between the managed table and a user's own. One thread uses a capture, with
// one connection.
class Capture {
 public:
  virtual ~Capture() = default;

  // The table's name, quoted and with its schema.
  virtual std::string table() const = 0;
  // Whether this is the managed table, whose rows are streamed in binary, together with the messages of
  // outferry.emit().
  virtual bool is_managed() const = 0;
  // Throws ConfigError if the table cannot be captured.
  virtual void check() = 0;

  // A count that changes when there may be new events that are in the log but not in the table.
  virtual std::int64_t count_log_only() = 0;
  // Describes what would be missing if the relay went on from the table alone. Empty if nothing would be.
  virtual std::string find_missing(const LogPosition& position) = 0;
  // Samples the table. The caller must fill in Sample::lsn, with an LSN that it reads afterwards.
  virtual Sample sample() = 0;

  // Starts the handover, which reads from the table the rows that are older than a new slot. Sets
  // `position.handover` to the rows that `at_slot` sees and the position has not passed. `at_slot` is in a
  // transaction with the new slot's snapshot.
  virtual void begin_handover(Connection& at_slot, const std::string& pipeline, LogPosition& position) = 0;
  // Reads the next rows of the handover and moves the position past them. Sets `position.handover` to none
  // after the last.
  virtual Batch read_handover(const ReaderStart& start, BatchLimits limits, LogPosition& position) = 0;
  // Tells the capture that the ledger has stored this position.
  virtual void release(const LogPosition& /*position*/) {}

  // Sets the columns of the rows that record_of() gets from now on.
  virtual void bind(const Relation& relation) = 0;
  // Whether the row is one of the pipeline's events. Only such a row is given to record_of().
  virtual bool selects(std::span<const Value> /*row*/) { return true; }
  virtual Record record_of(std::span<const Value> row, Timestamp committed_at, Batch& owner) = 0;
  // Finishes a batch of records from record_of(), before the reader returns it.
  virtual void complete(Batch& /*batch*/) {}
  // Whether the table lacks the last row given to record_of(), which has been committed and is not yet sent.
  virtual bool last_row_is_gone() { return false; }
};

}  // namespace outferry::postgres::cdc

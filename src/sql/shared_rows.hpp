#pragma once

#include <functional>

#include "sql/connection.hpp"
#include "support/error.hpp"

// Writes to rows that the application may write too: its events, and the rows of its own outbox table.
// Connection::run_last() makes such a write, and these are its errors.
namespace outferry::sql {

// Another transaction holds a row. Ours was rolled back, and the connection can be used again.
class RowsLocked : public Error {
 public:
  using Error::Error;
};

// The write matched more rows than it was allowed to, and does not commit.
class TooManyRows : public Error {
 public:
  TooManyRows() : Error("a write matched more rows than it named") {}
};

// A transaction whose work may end with Connection::run_last(). While that finds rows locked, the
// transaction starts over, for up to ten seconds.
void shared_rows_transaction(Connection& connection, const std::function<void()>& work);

}  // namespace outferry::sql

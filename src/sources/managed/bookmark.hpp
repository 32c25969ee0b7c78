#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sql/connection.hpp"

namespace outferry::managed {

// Throws the Error for a counter that has gone back.
[[noreturn]] void refuse_rollback();

// How far a reader has come in a table whose rows a counter numbers. A bookmark detects a restore into the
// running database, which sets the counter back, so that new rows get numbers that the reader has passed.
class Bookmark {
 public:
  struct Counter {
    const char* column;     // of {events}
    const char* issued;     // selects the highest number given out
    const char* id = "id";  // reads a row's id, in bounded memory
  };

  // `server` is the identity of the server that granted the lease.
  Bookmark(sql::Connection& connection, Counter counter, std::string server, std::int64_t number);

  std::int64_t number() const { return number_; }

  // Moves to `number` after a read. Throws Error if the server was replaced, or has gone back since the last
  // move.
  void move_to(std::int64_t number);
  // Makes the check of move_to() without moving. Asks the database only a few times a second.
  void confirm();

 private:
  sql::Connection& connection_;
  Counter counter_;
  std::string server_;
  std::int64_t number_;
  std::optional<std::string> id_;  // of the row with that number, if there was one
  Instant confirm_at_;
};

}  // namespace outferry::managed

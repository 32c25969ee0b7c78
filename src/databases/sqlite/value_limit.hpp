#pragma once

#include <sqlite3.h>

#include <cstdint>

#include "databases/sqlite/connection.hpp"
#include "support/error.hpp"
#include "support/handle.hpp"

namespace outferry::sqlite {

// Makes a connection's statements fail instead of reading a large value. SQL alone cannot avoid that read,
// since length() loads a text to count its characters. So the connection also gets the function
// event_bytes('COLUMN', seq), which measures a text or a blob in the events table without reading it.
class ValueLimit {
 public:
  ValueLimit(Connection& connection, std::int64_t max_bytes) {
    connection.for_each("SELECT 1", [&](sqlite3_stmt* row) {
      db_ = sqlite3_db_handle(row);
      return false;
    });
    sqlite3_limit(db_, SQLITE_LIMIT_LENGTH, static_cast<int>(max_bytes));
    const int code =
        sqlite3_create_function(db_, "event_bytes", 2, SQLITE_UTF8, nullptr, event_bytes, nullptr, nullptr);
    if (code != SQLITE_OK) throw Error("cannot prepare to read events: {}", sqlite3_errstr(code));
  }

  // Whether the latest statement failed because a value was over the limit. The connection can then still be
  // used.
  bool was_exceeded() const { return sqlite3_errcode(db_) == SQLITE_TOOBIG; }

 private:
  static void event_bytes(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
    const auto* column = reinterpret_cast<const char*>(sqlite3_value_text(arguments[0]));
    if (column == nullptr) return sqlite3_result_error_nomem(call);
    sqlite3_blob* opened = nullptr;
    const int code = sqlite3_blob_open(sqlite3_context_db_handle(call), "main", "outferry_events", column,
                                       sqlite3_value_int64(arguments[1]), 0, &opened);
    const Handle<sqlite3_blob, sqlite3_blob_close> value(opened);
    // A null or a number cannot be opened, and counts as empty.
    if (code != SQLITE_OK && code != SQLITE_ERROR) return sqlite3_result_error_code(call, code);
    sqlite3_result_int64(call, value ? sqlite3_blob_bytes(value.get()) : 0);
  }

  sqlite3* db_ = nullptr;
};

}  // namespace outferry::sqlite

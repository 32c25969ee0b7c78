#pragma once

#include <sqlite3.h>

#include <functional>
#include <string>
#include <unordered_map>

#include "databases/sqlite/write_pace.hpp"
#include "sql/connection.hpp"
#include "support/error.hpp"
#include "support/handle.hpp"

namespace outferry::sqlite {

// A statement met a value over the connection's limit. The connection can still be used.
class ValueTooLarge : public Error {
 public:
  using Error::Error;
};

class Connection final : public sql::Connection {
 public:
  Connection(std::string path, const ConnectOptions& options);

  sql::Result run(const sql::Statement& statement) override;
  void run_script(std::string_view statements) override;
  void begin(Purpose purpose) override;
  void commit() override;
  std::int64_t run_last(const sql::Statement& write, std::int64_t max_rows) override;
  std::string identify_server() override { return ""; }
  sql::Statement size_of(std::string_view table, const char* column) const override;
  void allow_values_up_to(std::int64_t bytes) override;

  // Makes statements that only read throw ValueTooLarge, instead of loading a larger value than this.
  void set_value_limit(std::int64_t bytes) { value_limit_ = bytes; }

  // Calls `visit` for each row until it returns false. The read has ended when this returns.
  void for_each(const sql::Statement& statement, const std::function<bool(sqlite3_stmt*)>& visit);

 private:
  sqlite3_stmt* prepare(const std::string& text);
  void use_write_ahead_log();
  void begin_write();
  bool wait_for_lock();
  [[noreturn]] void fail(int code) const;

  std::string path_;
  ConnectOptions options_;
  Instant deadline_;
  std::int64_t value_limit_ = sql::usual_value_bytes;
  WritePace pace_;
  std::optional<Instant> write_began_;
  Instant last_lock_try_;
  Handle<sqlite3, sqlite3_close_v2> db_;
  std::unordered_map<std::string, Handle<sqlite3_stmt, sqlite3_finalize>> prepared_;
};

// A column's bytes, valid until the next row. Numbers come as text.
std::optional<std::string_view> column_bytes(sqlite3_stmt* row, int column);

}  // namespace outferry::sqlite

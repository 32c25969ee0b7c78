#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "databases/mysql/address.hpp"
#include "databases/mysql/watchdog.hpp"
#include "sql/connection.hpp"

namespace outferry::mysql {

// A connection to a writable server, on which "name" is an identifier and || joins text, as elsewhere.
// Result::changed leaves out rows that already had the values that an UPDATE gave them.
class Connection final : public sql::Connection {
 public:
  Connection(const Address& address, const HostPort& host, const ConnectOptions& options);

  sql::Result run(const sql::Statement& statement) override;
  void run_script(std::string_view statements) override;
  void begin(Purpose purpose) override;
  void commit() override;
  std::int64_t run_last(const sql::Statement& write, std::int64_t max_rows) override;
  std::string identify_server() override;

 private:
  using Prepared = Handle<MYSQL_STMT, mysql_stmt_close>;

  std::string literal(const sql::Value& value) const;
  bool try_script(std::string_view statements);
  void begin_migration();
  Prepared take_prepared(const std::string& text);
  void execute(MYSQL_STMT* statement, const std::vector<const sql::Value*>& parameters) const;
  sql::Result fetch(MYSQL_STMT* statement) const;
  void require(bool succeeded, MYSQL_STMT* statement = nullptr) const;

  std::string description_;
  std::int64_t timeout_seconds_;
  std::int64_t server_number_ = 0;
  MysqlConnection connection_;
  std::unordered_map<std::string, Prepared> prepared_;
  Watchdog watchdog_;
  bool has_committed_ = false;  // in run_last()
};

// Connects to the first of the address's hosts that is writable.
std::unique_ptr<Connection> connect(const Address& address, const ConnectOptions& options);

}  // namespace outferry::mysql

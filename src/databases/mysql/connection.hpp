#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "databases/mysql/address.hpp"
#include "databases/mysql/watchdog.hpp"
#include "sql/connection.hpp"

namespace outferry::mysql {

// A connection to a writable server, on which "name" is an identifier and || joins text, as elsewhere.
class Connection final : public sql::Connection {
 public:
  Connection(const Address& address, const HostPort& host, const ConnectOptions& options);

  sql::Result run(const sql::Statement& statement) override;
  void run_script(std::string_view statements) override;
  void begin(Purpose purpose) override;
  void commit() override;
  std::int64_t run_last(const sql::Statement& write, std::int64_t max_rows) override;
  std::string identify_server() override;
  std::vector<ConnectionLimit> limits() override;

  const HostPort& host() const { return host_; }
  // The number that tells this server from others.
  std::int64_t server() const { return server_number_; }
  bool is_mariadb() const { return is_mariadb_; }
  // Whether the server is a node of MariaDB Galera or Percona XtraDB Cluster.
  bool is_galera_node() const { return is_galera_node_; }

 private:
  using Prepared = Handle<MYSQL_STMT, mysql_stmt_close>;

  void inspect_server();
  std::string literal(const sql::Value& value) const;
  bool try_script(std::string_view statements);
  void begin_migration();
  Prepared take_prepared(const std::string& text);
  void execute(MYSQL_STMT* statement, const std::vector<const sql::Value*>& parameters) const;
  sql::Result fetch(MYSQL_STMT* statement) const;
  void require(bool succeeded, MYSQL_STMT* statement = nullptr) const;

  std::string description_;
  HostPort host_;
  std::int64_t timeout_seconds_;
  std::int64_t server_number_ = 0;
  bool is_mariadb_ = false;
  bool is_galera_node_ = false;
  bool migrates_unlocked_ = false;
  MysqlConnection connection_;
  std::unordered_map<std::string, Prepared> prepared_;
  Watchdog watchdog_;
  bool has_committed_ = false;  // in run_last()
};

}  // namespace outferry::mysql

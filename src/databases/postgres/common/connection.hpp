#pragma once

#include <libpq-fe.h>

#include <map>
#include <string>

#include "databases/postgres/common/binary_format.hpp"
#include "databases/postgres/common/socket.hpp"
#include "sql/connection.hpp"
#include "sql/odd_answer.hpp"
#include "support/error.hpp"

namespace outferry::postgres {

using ServerSettings = std::map<std::string, std::string>;

// The settings that decide how the server prints values. Every connection has them, whatever the defaults
// are.
const ServerSettings& pinned_formats();

// The first version of the server that has the setting transaction_timeout.
inline constexpr int transaction_timeout_since = 170000;

// A connection to a primary, direct or through a transaction pooler. Results are binary, so a statement
// must select only integers, booleans, text, json, bytea and timestamptz (as a number).
class Connection final : public sql::Connection {
 public:
  // The settings hold for every statement, whatever the server's defaults are.
  Connection(const Address& address, const ConnectOptions& options, ServerSettings settings = {});

  sql::Result run(const sql::Statement& statement) override;
  sql::Result run_often(const sql::Statement& statement) override;
  std::vector<ConnectionLimit> limits() override;
  void run_script(std::string_view statements) override;
  void begin(Purpose purpose) override;
  void commit() override;
  std::int64_t run_last(const sql::Statement& write, std::int64_t max_rows) override;
  bool has_lateral_joins() const override { return true; }
  sql::Statement page_limit(std::int64_t rows) const override;
  bool stores_unicode() const override;
  std::string identify_server() override;
  void terminate_lock_holder(const sql::Statement& rows) override;

  // Begins a transaction that sees what an exported snapshot does.
  void begin_at_snapshot(std::string_view snapshot);

  // Like run(), for a hot path: keeps the plan where it can, and leaves the rows where libpq put them.
  PgResult run_prepared(const sql::Statement& statement) { return execute(statement, !pooled_); }

  // True if a notification arrived since the last call, or does by the deadline.
  bool wait_for_notification(Instant deadline);

  // Whether the connection goes through a pooler, where session state such as locks and LISTEN does not work.
  bool is_pooled() const { return pooled_; }

  // A further session with the same database.
  std::unique_ptr<Connection> open_another() const {
    return std::make_unique<Connection>(address_, options_);
  }

 private:
  PgResult execute(const sql::Statement& statement, bool prepare);
  void send(const sql::Statement& statement, bool prepare);
  void start_clock() { deadline_ = Clock::now() + options_.timeout; }
  std::string literal(const sql::Value& value) const;
  PgResult next_result_or_error();
  PgResult next_result();
  PgResult finish_statement();
  void require_same_primary(const PgResult& server) const;
  void require_no_hiding_policy(const PgResult& found) const;

  Address address_;
  ConnectOptions options_;
  Socket socket_;
  Instant deadline_;
  bool pooled_ = false;
  bool checks_policies_ = false;  // see row_policies.hpp
  std::string started_at_;        // when the server started
  sql::Statement local_settings_;
  std::map<std::string, std::string> prepared_names_;
};

// A call to the server took longer than allowed.
class Timeout : public Error {
 public:
  using Error::Error;
};

// Throws the server's error in the result, if it has one.
void throw_if_failed(const PGresult* result, const PGconn* connection, std::string_view description);

}  // namespace outferry::postgres

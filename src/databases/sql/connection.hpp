#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"
#include "databases/sql/result.hpp"
#include "databases/sql/statement.hpp"
#include "support/wakeup.hpp"

namespace outferry::sql {

struct ConnectOptions {
  // For each statement, and for how long the server lets a transaction of ours sit idle.
  Duration timeout = std::chrono::minutes(5);
  const Wakeup* cancel = nullptr;  // once raised, calls fail instead of waiting
  bool create = false;             // a database file that does not exist
};

// Reads committed data. One thread uses it at a time. A failure is an Error or a ConfigError.
class Connection {
 public:
  virtual ~Connection() = default;

  // Outside a transaction, the statement commits by itself.
  virtual Result run(const Statement& statement) = 0;
  virtual void run_script(std::string_view statements) = 0;

  // Migrations exclude one another, and throw LockTimeout rather than queue for a table. A connection that
  // has migrated is good for nothing else.
  enum class Purpose : std::uint8_t { write, migrate };
  virtual void begin(Purpose purpose) = 0;
  virtual void commit() = 0;

  // The last statement of a transaction, for an UPDATE or DELETE of rows that the application may write too.
  // Returns how many rows it changed. A server gets the statement and the commit in one message, so a relay
  // that freezes or is cut off leaves no row locked; commit() then has nothing to do. Nor does the statement
  // wait for one row while it holds others. See shared_rows.hpp for its errors.
  virtual std::int64_t run_last(const Statement& write, std::int64_t max_rows) = 0;

  virtual bool has_lateral_joins() const { return false; }

  // The present value of {server}.
  virtual std::string identify_server() = 0;

  // Ends the session of a frozen relay that keeps an expired lease's row locked, where that is possible.
  virtual void evict_lease_locker(std::string_view /*pipeline*/, std::int64_t /*shard*/) {}

  // If a reader of the log left this position: gives up its replication slot, and returns the position to
  // poll from. Unless abandoning, throws ConfigError if that would lose events. A rehearsal changes nothing.
  enum class Leaving : std::uint8_t { rehearse, switch_to_polling, abandon };
  virtual std::string leave_log(std::string position, Leaving /*how*/) { return position; }
};

// A failure before commit() leaves the transaction to be rolled back when its connection closes, so a
// connection is never used again after an exception, unless the exception says otherwise.
template <typename Work>
void transaction(Connection& connection, Work work,
                 Connection::Purpose purpose = Connection::Purpose::write) {
  connection.begin(purpose);
  work();
  connection.commit();
}

}  // namespace outferry::sql

#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "databases/postgres/cdc/pgoutput.hpp"
#include "databases/postgres/common/connection.hpp"

namespace outferry::postgres::cdc {

// The log's times are printed in this zone, and so are those of the rows that are copied before it.
inline const ServerSettings zone_of_log{{"TimeZone", "UTC"}};

// A replication connection. One thread uses it, except for confirm().
class Stream {
 public:
  Stream(const Address& address, const ConnectOptions& options);
  // Reports the last confirmed LSN to the server, if the server takes it at once.
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  struct NewSlot {
    Lsn start;
    // Sees exactly the transactions that commit before `start`; valid until the next call.
    std::string snapshot;
  };
  // Creates a slot, which waits for the writers that are under way. Calls `waiting` every few seconds until
  // they end.
  NewSlot create_slot(const std::string& name, bool is_temporary, const std::function<void()>& waiting);
  // Ends the transaction that keeps NewSlot::snapshot, which holds back vacuum.
  void release_snapshot();
  void drop_slot(const std::string& name);

  void start(const std::string& slot, const std::string& publication, Lsn from, bool binary);

  // The next frame's bytes, valid until the next call, if they have arrived.
  std::optional<std::string_view> next();
  // Waits for data until the deadline. Throws if the server has long been silent, unless `is_busy` explains
  // that.
  void wait(Instant deadline, const std::function<bool()>& is_busy);
  // Keeps the connection alive while nothing is read.
  void rest();

  // Lets the server discard the log of all that commits before `lsn`.
  void confirm(Lsn lsn) { confirmed_ = lsn; }
  void report(bool wants_reply = false);

 private:
  PgResult command(
      const std::string& text, Duration timeout, const std::function<void()>& waiting = [] {});
  void say_goodbye();

  ConnectOptions options_;
  std::string fatal_notice_;
  Socket socket_;
  Handle<char, PQfreemem> frame_;
  bool streaming_ = false;
  bool heard_ = false;
  Instant heard_at_;
  Instant busy_at_;
  Instant reported_at_;
  std::atomic<Lsn> confirmed_ = 0;
};

}  // namespace outferry::postgres::cdc

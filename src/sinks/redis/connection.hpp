#pragma once

#include <hiredis/hiredis.h>

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "network/stream.hpp"
#include "sinks/redis/settings.hpp"
#include "support/error.hpp"

namespace outferry::redis {

using Reply = Handle<redisReply, freeReplyObject>;

// Fewer replicas have acknowledged than `wait` asks for.
class TooFewReplicas : public Error {
 public:
  using Error::Error;
};

// The URL's one server is a replica in a cluster, whose primaries must be found.
class IsCluster : public Error {
 public:
  IsCluster() : Error("the server is a node of a Redis Cluster") {}
};

std::string_view text_of(const redisReply& reply);
// An error reply's first word, such as WRONGTYPE. Empty for any other reply.
std::string_view error_code(const redisReply& reply);
// Why the reply to Connection::append_confirmation() does not confirm the entries before it, if so. Throws
// TooFewReplicas if that is the reason.
std::optional<std::string> find_confirmation_problem(const redisReply& reply, const Settings& settings);
// A value from the answer to INFO. Empty if it is not there.
std::string_view info_field(std::string_view info, std::string_view name);

// One pipelined connection, which logs in by itself. Only log_in() and ask() block. A call that throws Error,
// or ConfigError for refused credentials, leaves the connection useless, but see await_replicas().
class Connection {
 public:
  // Entries go only to a primary. A layout can be had from a replica or a sentinel too.
  enum class Purpose : std::uint8_t { entries, layout };

  Connection(const Settings& settings, const HostPort& server, Purpose purpose = Purpose::entries);

  // Moves what bytes it can in both directions.
  void exchange();
  // What to wait for before the next exchange().
  pollfd watch() const { return stream_.watch(!output_.empty()); }

  // Waits for the login to end.
  void log_in(Instant deadline);

  // Sends one command after the login, and waits for its reply.
  Reply ask(std::initializer_list<std::string_view> words, Instant deadline);

  bool is_logged_in() const { return login_.empty(); }
  // The answer to INFO at the login. Empty for a user who may not run it.
  const std::string& info() const { return info_; }

  // Appends a command that shows whether the server is a primary, and waits for the replicas that the
  // settings ask for. Returns false if this user may run no such command, as can be before Redis 6.
  bool append_confirmation();
  bool has_confirmation() const { return has_wait_ || has_hello_; }
  // Whether this user may run MULTI and EXEC, on a server whose transactions can carry a run.
  bool has_transactions() const { return has_transactions_; }
  // Keeps a connection that had logged in, after TooFewReplicas. It discards the replies to the unanswered
  // commands, and does not count as logged in until the replicas have all that it wrote.
  void await_replicas(std::size_t unanswered_commands);

  // True once logged in, whenever all that was appended to output() has been written.
  bool wants_commands() const { return is_logged_in() && output_.empty(); }
  std::string& output() { return output_; }
  // The next reply, or null until one has arrived.
  Reply next_reply();

 private:
  enum class Step {
    authenticate,
    select,
    ping,
    read_info,
    try_wait,
    try_hello,
    try_multi,
    try_exec,
    discard
  };

  const Login& login() const;
  void wait(Instant deadline) const;
  void start_login();
  void check_login_step(Step step, const redisReply& reply);
  void write();
  void read();
  Reply parse_reply();

  const Settings& settings_;
  Purpose purpose_;
  Stream stream_;
  Handle<redisReader, redisReaderFree> reader_{redisReaderCreate()};
  std::deque<Step> login_;
  std::string info_;
  bool has_wait_ = false;
  bool has_hello_ = false;
  bool has_transactions_ = false;
  std::string output_;
  std::size_t written_ = 0;
};

}  // namespace outferry::redis

#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/sink.hpp"
#include "sinks/common/runs.hpp"
#include "sinks/redis/connection.hpp"

namespace outferry::redis {

struct Entry {
  Delivery delivery;
  Followers* followers = nullptr;
  bool is_large = false;
  bool is_asking = false;  // it follows an ASK, so the node takes it only after ASKING
  int lost_connections = 0;
  int redirections = 0;

  explicit Entry(const Delivery& sent);

  // Whether the entry gets the connection to itself. One that may end the connection does, so that it harms
  // no other and can be blamed.
  bool goes_alone() const { return is_large || lost_connections >= 2; }
};

// An entry that a node of a Redis Cluster did not store.
struct Redirection {
  Entry entry;
  std::optional<HostPort> to;  // absent if the entry was not sent, as the login showed a cluster
};

// Adds entries to the streams of one server. An entry is delivered once XADD has given its id and a later
// command, the confirmation, has shown that the server was still a primary. A replica that allows writes
// takes entries too, and drops them when it syncs. No call blocks.
class Node {
 public:
  // The settings must outlive the node.
  Node(const Settings& settings, HostPort server);

  void add(const Entry& entry);

  // Does what I/O it can. Every entry ends as a report or as a redirection.
  void step(std::vector<Report>& reports, std::vector<Redirection>& redirections);

  // The next step() is due when watch() is ready, or at next_step().
  pollfd watch() const { return connection_ ? connection_->watch() : pollfd{.fd = -1}; }
  Instant next_step() const;

  bool has_waited_since(Instant moment) const { return !is_idle() && last_progress_ <= moment; }

  // Drops the connection and gives back, in order, the entries that have no result yet.
  std::deque<Entry> abandon();

 private:
  // A command that has no answer yet.
  struct Awaited {
    enum class Command : std::uint8_t { xadd, asking, multi, queued, exec, confirmation } command;
    std::optional<Entry> entry;  // for XADD, and the first of a run for EXEC
  };

  bool is_idle() const { return queued_.empty() && unanswered_.empty(); }
  bool has_lone_entry() const { return !unanswered_.empty() && is_last_alone_; }
  bool may_encode() const;
  void work(std::vector<Report>& reports);
  void encode(std::vector<Report>& reports);
  void encode_run(const Entry& entry);
  void note_server();
  void exchange(std::vector<Report>& reports);
  void take_replies(std::vector<Report>& reports);
  void take_xadd_reply(const Entry& entry, const redisReply& reply, std::vector<Report>& reports);
  void take_exec_reply(const Entry& entry, const redisReply& reply, std::vector<Report>& reports);
  bool take_redirection(Entry entry, const redisReply& reply);
  void handle_lag(std::string_view cause, std::vector<Report>& reports);
  void handle_silence(std::vector<Report>& reports);
  void recover(std::string_view cause, std::vector<Report>& reports);
  void blame_first(Outcome outcome, std::string_view cause, std::vector<Report>& reports);
  void disconnect();
  void requeue_open_entries();
  void report_all_down(std::string_view cause, std::vector<Report>& reports);
  void report_queued_down(std::string_view cause, std::vector<Report>& reports);
  std::string describe(std::string_view cause) const;

  const Settings& settings_;
  HostPort server_;
  std::optional<Connection> connection_;
  bool is_connection_new_ = true;
  std::string run_id_;

  // An entry moves through these three in turn.
  std::deque<Entry> queued_;
  std::deque<Awaited> unanswered_;
  std::vector<Entry> unconfirmed_;

  std::vector<Redirection> redirections_;
  bool is_last_alone_ = false;          // whether the entry that was encoded last goes alone
  std::optional<std::string> refusal_;  // an answer on this connection that said that the server is down
  Instant last_progress_;
  Instant keep_until_;  // how long this connection may go on waiting for replicas
};

}  // namespace outferry::redis

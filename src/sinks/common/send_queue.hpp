#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sinks/common/runs.hpp"

namespace outferry {

// The unreported sends of a sink that pipelines them on one connection. The queue decides which send starts
// next, and keeps the failure of one send, or of one topic, from affecting the others. It outlives each
// connection, does no I/O, reads no clock, and is not thread-safe.
class SendQueue {
 public:
  struct Job {
    Ticket ticket;  // higher than that of every earlier job
    const Message* message;
    Instant queued;
    std::uint64_t reports_seen = 0;  // how many of this queue's reports the core had when it sent the job
    Followers* followers = nullptr;  // null unless the job is the first of a run
    Instant started;
    bool is_suspect = false;  // it was in flight when the broker closed a channel or a connection
  };

  SendQueue(Duration timeout, std::function<void(Report)> report);

  // Names the node of a new connection, for the errors. If the cluster has others to try, review() gives the
  // connection up once the node has stored nothing for a few seconds.
  void note_node(std::string name, std::size_t nodes_in_cluster);

  void add(const Job& job) { waiting_.push_back(job); }
  bool empty() const { return waiting_.empty() && in_flight_.empty(); }
  bool has_waiting() const { return !waiting_.empty(); }

  // Whether start() may be called. Reports the waiting jobs that must not start at all.
  bool can_start(Instant now);
  // Starts the first waiting job. The result is valid until the job is reported or interrupted.
  const Job& start(Instant now);
  // A job in flight, or null if it has been reported.
  const Job* find(Ticket ticket) const;

  // Records that the broker answered a job, which need not be in flight any more.
  void note_answer(Ticket ticket, Instant now);
  // Reports a job. Does nothing unless the job is in flight, so a late answer is harmless.
  void finish(Report report);
  // Reports the jobs, waiting or in flight, whose message is selected.
  void finish_if(const std::function<bool(const Message&)>& selects, Outcome outcome,
                 const std::string& error);

  // Reports the jobs that have timed out, with `silence` as the explanation. False if the connection has
  // fallen silent or its node stores nothing, and it must be replaced, in which case the jobs in flight are
  // waiting again.
  [[nodiscard]] bool review(Instant now, std::string_view silence);

  // Handles a channel or a connection that ended without naming a message. The jobs in flight start again,
  // one at first and one more with each that finishes, until a job ends the connection a second time while in
  // flight alone. That job is reported with `verdict`, and its topic is returned.
  std::optional<std::string> interrupt(Outcome verdict, const std::string& reason);
  std::size_t interruptions_in_a_row() const { return interruptions_in_a_row_; }

 private:
  void report(const Job& job, Outcome outcome, std::string error);
  bool follows_put_off_job(const Job& job);
  bool is_stalled(Instant now) const;
  bool times_out_in_silence(Instant now) const;
  bool is_fruitless(Instant now) const;
  void requeue();

  Duration timeout_;
  Duration stall_time_;
  std::function<void(Report)> report_;
  std::uint64_t reports_ = 0;

  std::deque<Job> waiting_;
  std::map<Ticket, Job> in_flight_;
  std::size_t window_ = std::numeric_limits<std::size_t>::max() / 2;  // the most that may be in flight
  std::size_t interruptions_in_a_row_ = 0;
  std::string node_;
  std::size_t nodes_ = 1;
  std::size_t silent_nodes_ = 0;  // those that were left with sends unanswered, since the last prompt answer
  std::optional<Instant> fruitless_since_;  // the first start since this node last stored a message
  Instant last_start_;
  Instant last_answer_;
  Instant next_review_;

  // Topics whose sends may have silenced a connection, as a RabbitMQ queue that takes nothing does through
  // flow control. Each may have one send in flight, its probe, until the broker answers one.
  std::map<std::string, std::optional<Ticket>, std::less<>> stalled_topics_;
  // By the hash of a key, the number of the last report that put one of its events off.
  std::unordered_map<std::size_t, std::uint64_t> put_off_keys_;
};

}  // namespace outferry

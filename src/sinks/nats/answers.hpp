#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sinks/common/worker_channel.hpp"
#include "sinks/nats/api.hpp"
#include "sinks/nats/connection.hpp"
#include "sinks/nats/streams.hpp"

namespace outferry::nats {

// Turns what the server says on one connection into reports, and asks JetStream where an answer alone proves
// too little. Never writes to the connection. All state is guarded by WorkerChannel::borrow().
class Answers final : public Listener {
 public:
  Answers(std::shared_ptr<WorkerChannel> channel, std::shared_ptr<Findings> findings,
          Duration request_timeout);

  void on_reply(ReplyTo to, std::optional<std::string_view> body) override;
  void on_complaint(std::string text) override;
  void on_close(std::string reason) override;

  // The requests for the writing thread to send. That thread is woken through WorkerChannel::news().

  ApiRequests& requests() { return requests_; }
  // A job in flight that must be published again, under its content id.
  const SendQueue::Job* take_collision(const SendQueue& queue);
  // How many of the job's followers may go with it in an atomic batch. None until its subject's stream has
  // answered, and is known to take such batches.
  std::size_t count_batched_followers(const SendQueue::Job& job) const;
  // Applies complaints and timeouts. False if the connection must be replaced; throws if it has failed.
  [[nodiscard]] bool review(SendQueue& queue, Instant now);

 private:
  struct Ack {
    ReplyTo to;
    std::string stream;
    std::string domain;
    std::string stream_key;  // in streams_
    std::int64_t sequence;
    bool is_duplicate;
    std::int64_t batch_size;
    std::string error;  // empty unless the stream refused the message
  };
  struct Stream {
    Capacity capacity;
    std::optional<Instant> inspected;
    bool is_forbidden = false;  // the user may not inspect the stream
    bool takes_batches = false;
    std::int64_t last_sequence = 0;
  };

  void judge_answer(SendQueue& queue, const SendQueue::Job& job, ReplyTo to, std::string_view body);
  void note_ack(SendQueue& queue, const SendQueue::Job& job, const Ack& ack);
  void judge_ack(SendQueue& queue, const SendQueue::Job& job, const Ack& ack);
  void judge_duplicate(SendQueue& queue, const SendQueue::Job& job, const Ack& ack);
  void judge_no_responders(SendQueue& queue, const SendQueue::Job& job);
  void inspect_stream(SendQueue& queue, const Ack& ack);
  void inspect_account(const Ack& ack, const Json& stream_info);
  void check_listed(const Ack& ack, std::string_view subject);
  void warn_once(const std::string& warning);

  std::shared_ptr<WorkerChannel> channel_;
  std::shared_ptr<Findings> findings_;
  ApiRequests requests_;
  std::map<std::string, Stream> streams_;
  std::map<std::string, std::string, std::less<>> stream_keys_;  // by subject, for those that have had runs
  // The last plain acknowledgement, and its text before the sequence number. Nearly every answer differs from
  // the last in that number alone, and parsing each would slow a drain.
  std::string plain_ack_start_;
  Ack plain_ack_{};
  std::deque<Ticket> collisions_;
  std::map<std::string, std::string, std::less<>> forbidden_subjects_;  // each with the server's complaint
  std::string silence_;
  std::optional<std::string> close_reason_;
  bool may_subscribe_ = true;
};

}  // namespace outferry::nats

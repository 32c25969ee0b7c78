#include "sinks/nats/sink.hpp"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "sinks/common/threaded_sink.hpp"
#include "sinks/nats/answers.hpp"
#include "sinks/nats/connection.hpp"
#include "support/encoding.hpp"

namespace outferry::nats {
namespace {

using namespace std::chrono_literals;

// How much is copied under one borrow of the queue, during which no answer is handled. A single message may
// be larger.
constexpr std::size_t burst_bytes = 32 * 1024;
constexpr std::size_t overhead_bytes = 512;
constexpr Duration busy_interval = 100ms;
constexpr Duration idle_interval = 1s;

std::size_t size_of(const Message& message) {
  std::size_t bytes = overhead_bytes + message.payload.value_or("").size();
  for (const auto& [name, value] : message.headers) bytes += name.size() + value.size();
  return bytes;
}

// Publishes a channel's jobs on one connection. The publisher writes only copies, and outside
// WorkerChannel::borrow(), since nothing can end a write that blocks inside the library.
class Publisher {
 public:
  Publisher(const Settings& settings, const HostRotation& hosts, std::string_view source,
            const std::shared_ptr<WorkerChannel>& channel, std::shared_ptr<Findings> findings)
      : channel_(*channel),
        answers_(std::make_shared<Answers>(channel, std::move(findings), settings.request_timeout())),
        connection_(settings, hosts, answers_),
        envelope_(source) {
    channel_.note_connected(connection_.node(), hosts.size());
  }

  void run() {
    while (true) {
      Duration pause = idle_interval;
      bool has_more = false;
      if (const auto queue = channel_.take_jobs(); queue && answers_->review(*queue, Clock::now())) {
        has_more = copy_burst(*queue);
        if (!queue->empty()) pause = busy_interval;
      } else {
        return;
      }
      has_unflushed_ = has_unflushed_ || !burst_.empty();
      write_burst();
      if (has_more || channel_.news().is_raised()) continue;
      if (std::exchange(has_unflushed_, false)) connection_.flush();
      channel_.news().wait_until(Clock::now() + pause);
    }
  }

 private:
  // Copies the next messages into the burst. Returns true if the burst is full, so that more may be waiting.
  bool copy_burst(SendQueue& queue) {
    const auto now = Clock::now();
    while (const auto outgoing = answers_->requests().take_outgoing(now)) {
      const auto& [number, request] = *outgoing;
      burst_.emplace_back(
          ReplyTo{ReplyTo::Kind::request, number},
          connection_.address(request.subject(), request.body, ReplyTo{ReplyTo::Kind::request, number}));
    }
    for (std::size_t bytes = 0; bytes < burst_bytes;) {
      const auto* job = answers_->take_collision(queue);
      const bool by_content = job != nullptr;
      if (job == nullptr) {
        if (!queue.can_start(now)) return false;
        job = &queue.start(now);
      }
      const Message& message = *job->message;
      if (auto defect = find_defect(message)) {
        queue.finish({job->ticket, Outcome::rejected, std::move(*defect)});
        continue;
      }
      if (job->followers != nullptr)
        job->followers->carried = by_content ? 0 : answers_->count_batched_followers(*job);
      if (job->followers != nullptr && job->followers->carried > 0) {
        bytes += copy_batch(*job);
        continue;
      }
      const bool has_content_id = by_content || !message.row_values.empty();
      const ReplyTo to{has_content_id ? ReplyTo::Kind::content_id : ReplyTo::Kind::event_id, job->ticket};
      burst_.emplace_back(to, copy_of(message, has_content_id, to));
      bytes += size_of(message);
    }
    return true;
  }

  NatsMessage copy_of(const Message& message, bool has_content_id, std::optional<ReplyTo> to) {
    auto copy = connection_.address(message.topic, message.payload.value_or(""), to);
    envelope_.add_headers(copy.get(), message,
                          has_content_id ? envelope_.content_id(message) : envelope_.event_id(message));
    return copy;
  }

  // Only the last message asks for a reply. A stream drops a batch that lacks a message or has a duplicate.
  std::size_t copy_batch(const SendQueue::Job& job) {
    const ReplyTo to{ReplyTo::Kind::batch, job.ticket};
    const auto batch = random_token();
    const std::size_t last = job.followers->carried;
    std::size_t bytes = 0;
    for (std::size_t index = 0; index <= last; ++index) {
      const Message& message = index == 0 ? *job.message : *job.followers->deliveries[index - 1].message;
      auto copy =
          copy_of(message, !message.row_values.empty(), index == last ? std::optional(to) : std::nullopt);
      Envelope::add_batch_headers(copy.get(), batch, index + 1, index == last);
      burst_.emplace_back(to, std::move(copy));
      bytes += size_of(message);
    }
    return bytes;
  }

  void write_burst() {
    for (const auto& [to, copy] : std::exchange(burst_, {})) {
      if (connection_.publish(copy.get()) || to.kind == ReplyTo::Kind::request) continue;
      if (const auto queue = channel_.borrow()) {
        queue->finish({to.number, Outcome::rejected,
                       fmt::format("the payload and headers exceed the server's max_payload of {} bytes",
                                   connection_.max_payload())});
      }
    }
  }

  WorkerChannel& channel_;
  std::shared_ptr<Answers> answers_;
  Connection connection_;
  Envelope envelope_;
  std::vector<std::pair<ReplyTo, NatsMessage>> burst_;
  bool has_unflushed_ = false;
};

}  // namespace

std::unique_ptr<Sink> make_sink(const Settings& settings, std::string_view source,
                                std::shared_ptr<Findings> findings) {
  return make_threaded_sink(
      [settings, hosts = HostRotation(settings.hosts), source = std::string(source),
       findings = std::move(findings)](const auto& channel) {
        Publisher(settings, hosts, source, channel, findings).run();
      },
      settings.timeout);
}

}  // namespace outferry::nats

#include "sinks/rabbitmq/sink.hpp"

#include <poll.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "sinks/common/threaded_sink.hpp"
#include "sinks/rabbitmq/connection.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::rabbitmq {
namespace {

using namespace std::chrono_literals;

// How much is published between two reads: little enough to fit in a writable socket, so that a notice of an
// alarm is read before a write blocks.
constexpr std::size_t burst_bytes = 32 * 1024;
constexpr std::size_t typical_overhead_bytes = 256;
// The longest wait between calls to the library, which sends heartbeats only from inside a call.
constexpr Duration idle_interval = 100ms;
// An alarm shorter than this is waited out, which causes no duplicates.
constexpr Duration max_alarm_patience = 1s;
// How long a forbidden routing key is not tried again. Each try closes the channel, which repeats other
// messages.
constexpr Duration ban_time = 3s;
constexpr std::string_view silence =
    "RabbitMQ sent no confirm; check the network, the routing key's queues, and the memory and disk alarms";

// Publishes a WorkerChannel's jobs on one connection and matches the broker's answers to them.
class Publisher {
 public:
  Publisher(const Settings& settings, const HostRotation& hosts, WorkerChannel& worker)
      : settings_(settings), worker_(worker), connection_(settings, hosts) {
    worker_.note_connected(connection_.node(), hosts.size(), connection_.socket());
  }

  void run() {
    short ready = POLLOUT;
    while (true) {
      short wanted = POLLIN;
      if (const auto queue = worker_.take_jobs()) {
        if (!read_answers(*queue)) return;
        if (alarm_) {
          // The connection stays open: a new one would be blocked too, and add to the broker's load.
          if (alarm_->report_at <= Clock::now())
            queue->finish_if([](const Message&) { return true; }, Outcome::down, alarm_->reason);
        } else {
          if (!queue->review(Clock::now(), silence)) return;
          if ((ready & POLLOUT) != 0) publish_burst(*queue);
          if (queue->can_start(Clock::now())) wanted |= POLLOUT;
        }
      } else {
        break;
      }
      ready = worker_.news().wait_with(connection_.socket(), wanted, Clock::now() + idle_interval).events;
    }
    if (unconfirmed_.empty()) connection_.say_goodbye();
  }

 private:
  struct Return {
    std::uint64_t last_tag;  // the message had this tag or an earlier one
    std::string reason;
  };
  struct Alarm {
    std::string reason;
    Instant report_at;
  };
  struct Ban {
    std::string reason;
    Instant end;
  };

  void publish_burst(SendQueue& queue) {
    const auto now = Clock::now();
    bool holds_packets = false;
    for (std::size_t bytes = 0; bytes < burst_bytes && queue.can_start(now);) {
      const auto job = queue.start(now);
      const Message& message = *job.message;
      if (auto defect = find_defect(message, settings_.exchange, connection_.frame_bytes())) {
        queue.finish({job.ticket, Outcome::rejected, std::move(*defect)});
      } else if (const auto ban = bans_.find(message.topic); ban != bans_.end() && now < ban->second.end) {
        queue.finish({job.ticket, Outcome::unavailable, ban->second.reason});
      } else {
        if (queue.has_waiting() && !std::exchange(holds_packets, true)) connection_.hold_packets(true);
        connection_.publish(message);
        unconfirmed_.emplace_hint(unconfirmed_.end(), ++last_tag_, job.ticket);
        bytes += message.payload.value_or("").size() + typical_overhead_bytes;
      }
    }
    if (holds_packets) connection_.hold_packets(false);
  }

  // Handles the frames that have arrived. Returns false if the broker has closed the connection.
  bool read_answers(SendQueue& queue) {
    while (const auto frame = connection_.next_frame()) {
      if (frame->frame_type == AMQP_FRAME_METHOD &&
          frame->payload.method.id == AMQP_CONNECTION_CLOSE_METHOD) {
        note_closed_connection(queue,
                               *static_cast<const amqp_connection_close_t*>(frame->payload.method.decoded));
        return false;
      }
      handle(queue, *frame);
    }
    return true;
  }

  void handle(SendQueue& queue, const amqp_frame_t& frame) {
    // Only a returned message has content frames.
    if (frame.frame_type == AMQP_FRAME_HEADER) {
      const auto& properties = *static_cast<const amqp_basic_properties_t*>(frame.payload.properties.decoded);
      if ((properties._flags & AMQP_BASIC_MESSAGE_ID_FLAG) == 0)
        throw Error("RabbitMQ returned no message id");
      returns_[return_key(returned_topic_, text_of(properties.message_id))] = {last_tag_, return_reason_};
    }
    if (frame.frame_type != AMQP_FRAME_METHOD) return;
    const void* method = frame.payload.method.decoded;
    switch (frame.payload.method.id) {
      case AMQP_BASIC_ACK_METHOD:
        return confirm(queue, *static_cast<const amqp_basic_ack_t*>(method), true);
      case AMQP_BASIC_NACK_METHOD:
        return confirm(queue, *static_cast<const amqp_basic_nack_t*>(method), false);
      case AMQP_BASIC_RETURN_METHOD:
        return note_return(*static_cast<const amqp_basic_return_t*>(method));
      case AMQP_CHANNEL_CLOSE_METHOD:
        return recover_channel(queue, *static_cast<const amqp_channel_close_t*>(method));
      case AMQP_CONNECTION_BLOCKED_METHOD:
        return note_alarm(*static_cast<const amqp_connection_blocked_t*>(method));
      case AMQP_CONNECTION_UNBLOCKED_METHOD:
        return alarm_.reset();
      default:
        return;
    }
  }

  static std::string return_key(std::string_view topic, std::string_view id) {
    return fmt::format("{}:{}{}", topic.size(), topic, id);
  }

  void note_return(const amqp_basic_return_t& returned) {
    returned_topic_ = text_of(returned.routing_key);
    return_reason_ = fmt::format(
        R"(RabbitMQ returned the message ({}); bind a queue to "{}" on exchange "{}")",
        printable(text_of(returned.reply_text)), printable(returned_topic_), printable(settings_.exchange));
  }

  void note_alarm(const amqp_connection_blocked_t& blocked) {
    alarm_ = {fmt::format("RabbitMQ has blocked publishers: {}", printable(text_of(blocked.reason))),
              Clock::now() + std::min<Duration>(max_alarm_patience, settings_.timeout / 4)};
  }

  template <typename Confirm>
  void confirm(SendQueue& queue, const Confirm& answer, bool accepted) {
    const std::uint64_t last = answer.delivery_tag;
    if (last > last_tag_) throw Error("RabbitMQ confirmed a message that was never published");
    const auto now = Clock::now();
    auto entry = answer.multiple ? unconfirmed_.begin() : unconfirmed_.find(last);
    for (; entry != unconfirmed_.end() && entry->first <= last; entry = unconfirmed_.erase(entry)) {
      const auto [tag, ticket] = *entry;
      queue.note_answer(ticket, now);
      if (const auto* job = queue.find(ticket)) queue.finish(judge(*job, tag, accepted));
    }
    if (returns_.size() > 2 * unconfirmed_.size()) forget_judged_returns(queue);
  }

  void forget_judged_returns(const SendQueue& queue) {
    decltype(returns_) kept;
    for (const auto& [tag, ticket] : unconfirmed_) {
      const auto* job = queue.find(ticket);
      if (job != nullptr) kept.insert(returns_.extract(return_key(job->message->topic, job->message->id)));
    }
    returns_ = std::move(kept);
  }

  // The report for a confirmed job. A returned message has no delivery tag and is followed by an ack, so a
  // return fails every message that it could be.
  Report judge(const SendQueue::Job& job, std::uint64_t tag, bool accepted) const {
    if (!accepted) {
      return {job.ticket, Outcome::unavailable,
              fmt::format("RabbitMQ refused a message: a queue for \"{}\" is full or down",
                          printable(job.message->topic))};
    }
    if (!returns_.empty()) {
      const auto found = returns_.find(return_key(job.message->topic, job.message->id));
      if (found != returns_.end() && tag <= found->second.last_tag) {
        return {job.ticket, Outcome::failed, found->second.reason};
      }
    }
    return {job.ticket, Outcome::delivered};
  }

  // The broker does not say which message closed the channel, so the queue searches for it.
  void recover_channel(SendQueue& queue, const amqp_channel_close_t& close) {
    const int code = close.reply_code;
    auto reason = fmt::format("RabbitMQ closed the channel: {}", printable(text_of(close.reply_text)));
    auto verdict = Outcome::failed;
    if (code == AMQP_ACCESS_REFUSED || code == AMQP_NOT_FOUND) {
      verdict = Outcome::unavailable;
    } else if (code == AMQP_PRECONDITION_FAILED && unconfirmed_.size() == 1) {
      // A size error is told by its text, because the code covers a plugin's objections too.
      const bool is_too_large = contains_any(text_of(close.reply_text), {"message size"});
      verdict = is_too_large ? Outcome::rejected : Outcome::refused;
    }
    if (code == AMQP_ACCESS_REFUSED) reason += "; grant the user write permission";

    const auto blamed_topic = queue.interrupt(verdict, reason);
    if (blamed_topic && code == AMQP_ACCESS_REFUSED) ban(*blamed_topic, reason);
    last_tag_ = 0;
    unconfirmed_.clear();
    returns_.clear();
    connection_.reopen_channel();
    if (code == AMQP_NOT_FOUND) connection_.require_exchange();
  }

  void ban(const std::string& topic, const std::string& reason) {
    const auto now = Clock::now();
    std::erase_if(bans_, [&](const auto& entry) { return entry.second.end <= now; });
    bans_[topic] = {reason, now + ban_time};
  }

  // A close that was not forced interrupts the jobs, since a message that crashes its channel takes the
  // connection with it. Whether the broker is down shows when the next connection is made.
  void note_closed_connection(SendQueue& queue, const amqp_connection_close_t& close) {
    const auto reason = fmt::format("RabbitMQ at {} closed the connection: {}", connection_.node(),
                                    printable(text_of(close.reply_text)));
    const bool is_forced = close.reply_code == AMQP_CONNECTION_FORCED;
    connection_.accept_close();
    if (is_forced) throw Error("{}", reason);
    queue.interrupt(Outcome::failed, reason);
  }

  const Settings& settings_;
  WorkerChannel& worker_;
  Connection connection_;
  std::map<std::uint64_t, Ticket>
      unconfirmed_;  // by delivery tag; a job that timed out stays until its confirm
  std::uint64_t last_tag_ = 0;
  std::map<std::string, Ban, std::less<>> bans_;  // by routing key
  std::unordered_map<std::string, Return> returns_;
  std::string returned_topic_;
  std::string return_reason_;
  std::optional<Alarm> alarm_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(const Settings& settings) {
  return make_threaded_sink([settings, hosts = HostRotation(settings.hosts)](
                                const auto& worker) { Publisher(settings, hosts, *worker).run(); },
                            settings.timeout);
}

}  // namespace outferry::rabbitmq

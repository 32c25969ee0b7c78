#include "sinks/pubsub/client.hpp"

#include <deque>
#include <list>

#include "sinks/pubsub/channel.hpp"
#include "sinks/pubsub/envelope.hpp"

namespace outferry::pubsub {
namespace {

// Google's front end runs this many calls at once on a connection.
constexpr std::size_t calls_per_channel = 100;
constexpr std::size_t large_request_bytes = 2 << 20;

class Client final : public BatchClient {
 public:
  explicit Client(Settings settings) : settings_(std::move(settings)) {}

  BatchEntry encode(const Message& message, std::size_t /*place*/) override {
    auto field = message_field(message, settings_.has_ordering_keys);
    const auto bytes = field.size();
    return {std::move(field), bytes};
  }

  // All messages of a request must have one ordering key.
  bool may_share(const Message& first, const Message& other) const override {
    return !settings_.has_ordering_keys || first.key == other.key;
  }

  void start(RequestBatch batch) override { unsent_.push_back(std::move(batch)); }

  void poll(const Wakeup& wakeup, Instant deadline, std::vector<BatchResult>& results) override {
    call_unsent(results);
    exchange(results);
    if (!results.empty()) return;
    watched_.clear();
    for (const auto& channel : channels_) {
      watched_.push_back(channel.watch());
      deadline = std::min(deadline, channel.next_deadline());
    }
    if (!unsent_.empty()) deadline = std::min(deadline, Clock::now() + auth::TokenSource::poll_interval);
    wakeup.wait_with(watched_, deadline);
    exchange(results);
  }

 private:
  struct Sent {
    std::size_t messages;
    bool is_large;
  };

  // Batches wait here only while a token is being fetched.
  void call_unsent(std::vector<BatchResult>& results) {
    for (; !unsent_.empty(); unsent_.pop_front()) {
      RequestBatch& batch = unsent_.front();
      try {
        const auto token = settings_.tokens ? settings_.tokens->current() : nullptr;
        if (settings_.tokens && !token) {
          if (Clock::now() < batch.deadline) return;
          throw Error("still waiting for a token");
        }
        const Sent sent{batch.digests.size(), batch.text.size() > large_request_bytes};
        const auto path = settings_.path_of(batch.topic);
        batch.text += topic_field(path);
        free_channel().call({batch.number, "Publish", path, std::move(batch.text), batch.deadline},
                            token ? token->secret : "");
        sent_[batch.number] = sent;
      } catch (const Error& error) {
        results.push_back({batch.number, {Outcome::down, error.what()}});
      }
    }
  }

  Channel& free_channel() {
    for (auto& channel : channels_) {
      if (channel.takes_calls() && channel.open_calls() < calls_per_channel) return channel;
    }
    return channels_.emplace_back(settings_);
  }

  void exchange(std::vector<BatchResult>& results) {
    channels_.remove_if([&](Channel& channel) {
      try {
        channel.exchange(replies_);
        return !channel.takes_calls() && channel.open_calls() == 0;
      } catch (const Error& error) {
        const BatchVerdict verdict{channel.has_answered() ? Outcome::unavailable : Outcome::down,
                                   fmt::format("{}: {}", settings_.endpoint.authority(), error.what())};
        for (const auto number : channel.abandon()) {
          sent_.erase(number);
          results.push_back({number, verdict});
        }
        return true;
      }
    });
    for (const auto& reply : replies_)
      results.push_back({reply.number, judge(reply, sent_.extract(reply.number).mapped())});
    replies_.clear();
  }

  BatchVerdict judge(const Reply& reply, const Sent& sent) const {
    switch (reply.status) {
      case Status::ok:
        if (count_message_ids(reply.message) == sent.messages) return {Outcome::delivered};
        return {Outcome::unavailable, "Pub/Sub's answer does not have an id for each message"};
      case Status::invalid_argument:
        return {Outcome::refused, "Pub/Sub refuses the message: " + reply.error};
      case Status::not_found:
        return {Outcome::failed, reply.error + "; create the topic, or check the project"};
      case Status::permission_denied:
        return {Outcome::unavailable, reply.error + "; grant roles/pubsub.publisher on the topic"};
      case Status::unauthenticated:
        if (settings_.tokens) settings_.tokens->renew_early();
        return {Outcome::down, "Pub/Sub refuses the login: " + reply.error};
      case Status::resource_exhausted:
        // A gRPC server also says this of a request that is too large for it, which must not stop the others.
        return {sent.is_large ? Outcome::unavailable : Outcome::down,
                "Pub/Sub is throttling: " + reply.error};
      default:
        return {Outcome::unavailable, reply.error};
    }
  }

  Settings settings_;
  std::deque<RequestBatch> unsent_;
  std::list<Channel> channels_;
  std::map<std::uint64_t, Sent> sent_;
  std::vector<Reply> replies_;
  std::vector<pollfd> watched_;
};

}  // namespace

std::unique_ptr<BatchClient> make_client(const Settings& settings) {
  return std::make_unique<Client>(settings);
}

}  // namespace outferry::pubsub

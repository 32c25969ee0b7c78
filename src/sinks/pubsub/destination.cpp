#include "sinks/destination.hpp"

#include "sinks/pubsub/channel.hpp"
#include "sinks/pubsub/client.hpp"
#include "sinks/pubsub/envelope.hpp"

namespace outferry::pubsub {
namespace {

constexpr std::size_t messages_per_request = 1000;
constexpr std::size_t bytes_per_request = 1'000'000;

// Asks about a topic that need not exist, which tries the connection and the login.
Reply probe(Settings settings) {
  settings.timeout = std::min<Duration>(settings.timeout, std::chrono::seconds(5));
  const auto token = settings.tokens ? settings.tokens->wait()->secret : "";
  const auto path = settings.path_of("outferry-check");
  Channel channel(settings);
  channel.call({0, "GetTopic", path, topic_field(path), Clock::now() + settings.timeout}, token);
  const Wakeup never;
  std::vector<Reply> replies;
  while (replies.empty()) {
    never.wait_with(channel.watch().fd, channel.watch().events, channel.next_deadline());
    channel.exchange(replies);
  }
  return replies.front();
}

class PubSub final : public Destination {
 public:
  explicit PubSub(Settings settings) : settings_(std::move(settings)) {}

  std::string describe() const override { return settings_.description; }

  std::string describe_login() const override {
    return settings_.tokens ? settings_.tokens->wait()->origin : "none, since the endpoint is an emulator's";
  }

  SinkTraits traits() const override {
    return {
        .max_in_flight = settings_.has_ordering_keys ? 2 * settings_.concurrency : 4096,
        .keeps_order = false,
        .runs = {{messages_per_request, bytes_per_request}, /*needs_backlog=*/!settings_.has_ordering_keys},
        .header_rules = header_rules()};
  }

  std::optional<std::string> find_topic_defect(std::string_view topic) const override {
    return pubsub::find_topic_defect(topic);
  }

  std::vector<std::string> check() const override {
    try {
      const auto reply = probe(settings_);
      if (reply.status == Status::unauthenticated)
        throw ConfigError("the login is refused ({}); check {}", reply.error, describe_login());
      if (reply.status != Status::ok && reply.status != Status::not_found &&
          reply.status != Status::permission_denied)
        throw Error("{}", reply.error);
    } catch (const ConfigError& error) {
      throw ConfigError("{}: {}", describe(), error.what());
    } catch (const Error& error) {
      throw Error("{}: {}", describe(), error.what());
    }
    if (!settings_.has_ordering_keys || !settings_.is_global()) return {};
    return {
        "Pub/Sub keeps order only within a region, and the global endpoint may choose another at any time; "
        "set "
        "the sink option endpoint=REGION-pubsub.googleapis.com"};
  }

  std::unique_ptr<Sink> open(std::string_view /*source*/) const override {
    return make_batching_sink(make_client(settings_), {messages_per_request, bytes_per_request,
                                                       settings_.concurrency, settings_.timeout});
  }

 private:
  Settings settings_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  return std::make_unique<PubSub>(Settings::parse(url, options));
}

}  // namespace

SinkKind kind() {
  return {.title = "Google Pub/Sub",
          .schemes = {"pubsub"},
          .url_forms = "pubsub://",
          .settings = Settings::declared_settings(),
          .parse = parse};
}

}  // namespace outferry::pubsub

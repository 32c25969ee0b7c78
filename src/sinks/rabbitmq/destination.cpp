#include "sinks/destination.hpp"

#include <utility>

#include "sinks/rabbitmq/connection.hpp"
#include "sinks/rabbitmq/envelope.hpp"
#include "sinks/rabbitmq/settings.hpp"
#include "sinks/rabbitmq/sink.hpp"

namespace outferry::rabbitmq {
namespace {

class RabbitMq final : public Destination {
 public:
  explicit RabbitMq(Settings settings) : settings_(std::move(settings)) {}

  std::string describe() const override { return settings_.address; }
  std::string identity() const override {
    const Url broker{.scheme = settings_.uses_tls ? "amqps" : "amqp",
                     .hosts = settings_.hosts,
                     .path = settings_.vhost == "/" ? "" : settings_.vhost};
    return broker.describe() + "?exchange=" + settings_.exchange;
  }
  SinkTraits traits() const override { return {.header_rules = header_rules()}; }

  std::optional<std::string> find_topic_defect(std::string_view topic) const override {
    return find_defect({.topic = topic}, settings_.exchange, AMQP_DEFAULT_FRAME_SIZE);
  }

  std::vector<std::string> check() const override {
    Connection connection(settings_, HostRotation(settings_.hosts));
    connection.require_exchange();
    connection.say_goodbye();
    if (settings_.mandatory) return {};
    return {
        "with mandatory=false, an event that no queue is bound for is lost; remove the option to keep it"};
  }

  std::unique_ptr<Sink> open(std::string_view /*source*/) const override { return make_sink(settings_); }

 private:
  Settings settings_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  return std::make_unique<RabbitMq>(Settings::parse(url, options));
}

}  // namespace

SinkKind kind() {
  return {.title = "RabbitMQ",
          .schemes = {"amqp", "amqps"},
          .url_forms = "amqp[s]://",
          .settings = Settings::declared_settings(),
          .parse = parse};
}

}  // namespace outferry::rabbitmq

#include "sinks/destination.hpp"

#include "sinks/kafka/check.hpp"
#include "sinks/kafka/record.hpp"
#include "sinks/kafka/settings.hpp"
#include "sinks/kafka/sink.hpp"

namespace outferry::kafka {
namespace {

class KafkaDestination final : public Destination {
 public:
  explicit KafkaDestination(Settings settings) : settings_(std::move(settings)) {}

  std::string describe() const override { return settings_.description; }
  std::string describe_login() const override {
    return settings_.token_login.tokens ? settings_.token_login.tokens->wait()->origin : "";
  }
  SinkTraits traits() const override {
    return {.max_in_flight = max_in_flight,
            .runs = settings_.takes_runs ? RunLimits{{8192, 4 << 20}, /*needs_backlog=*/true} : RunLimits{},
            .cloudevents = {.prefix = "ce_"},
            .header_rules = header_rules(),
            .bare_header_rules = bare_header_rules()};
  }
  std::optional<std::string> find_topic_defect(std::string_view topic) const override {
    return find_defect({.topic = topic});
  }
  std::vector<std::string> check() const override { return check_cluster(settings_); }
  std::unique_ptr<Sink> open(std::string_view) const override { return make_sink(settings_); }

 private:
  Settings settings_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  return std::make_unique<KafkaDestination>(Settings::parse(url, std::move(options)));
}

}  // namespace

SinkKind kind() {
  return {.title = "Kafka",
          .schemes = {"kafka", "kafkas"},
          .url_forms = "kafka[s]://",
          .settings = Settings::declared_settings(),
          .note = "Any other option goes to librdkafka, such as compression.type=zstd.",
          .parse = parse};
}

}  // namespace outferry::kafka

#include "sinks/destination.hpp"

#include "sinks/redis/check.hpp"
#include "sinks/redis/command.hpp"
#include "sinks/redis/settings.hpp"
#include "sinks/redis/sink.hpp"

namespace outferry::redis {
namespace {

class RedisDestination final : public Destination {
 public:
  explicit RedisDestination(Settings settings) : settings_(std::move(settings)) {}

  std::string describe() const override { return settings_.description; }
  std::string identity() const override {
    return Url{.scheme = settings_.tls ? "rediss" : "redis",
               .hosts = settings_.hosts,
               .path = settings_.database == 0 ? "" : std::to_string(settings_.database)}
               .describe() +
           (settings_.sentinel ? "?sentinel=" + *settings_.sentinel : "");
  }
  SinkTraits traits() const override {
    // Redis serves no other client during a run, and an entry that is large must go alone.
    return {.runs = {{1000, 512 << 10}}, .cloudevents = {.prefix = "ce_"}, .header_rules = header_rules()};
  }
  std::vector<std::string> check() const override { return check_server(settings_); }
  std::unique_ptr<Sink> open(std::string_view) const override { return make_sink(settings_); }

 private:
  Settings settings_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  return std::make_unique<RedisDestination>(Settings::parse(url, std::move(options)));
}

}  // namespace

SinkKind kind() {
  return {.title = "Redis Streams",
          .schemes = {"redis", "rediss"},
          .url_forms = "redis[s]://",
          .settings = Settings::declared_settings(),
          .parse = parse};
}

}  // namespace outferry::redis

#include "sinks/destination.hpp"

#include <algorithm>
#include <utility>

#include "sinks/webhook/identity.hpp"
#include "sinks/webhook/request.hpp"
#include "sinks/webhook/settings.hpp"
#include "sinks/webhook/sink.hpp"
#include "sinks/webhook/transfer.hpp"

namespace outferry::webhook {
namespace {

// The shortest signing key that Standard Webhooks allows.
constexpr std::size_t min_key_bytes = 24;
// Even in base64, a batch then fits the limit of 1 MB that many servers have.
constexpr std::size_t max_batch_bytes = 512 << 10;

class Webhook final : public Destination {
 public:
  explicit Webhook(Settings settings) : settings_(std::move(settings)) {}

  std::string describe() const override { return settings_.origin; }
  std::string identity() const override { return identity_of(settings_); }

  std::string describe_login() const override {
    return settings_.tokens ? settings_.tokens->wait()->origin : "";
  }

  SinkTraits traits() const override {
    return {.max_in_flight = settings_.concurrency,
            .max_overdue = settings_.max_overdue,
            .keeps_order = false,
            .runs = {{settings_.batch.value_or(1), max_batch_bytes}},
            .cloudevents = {.percent_encoded = true},
            .header_rules = header_rules()};
  }

  std::optional<std::string> find_topic_defect(std::string_view topic) const override {
    return find_defect({.topic = topic}, /*is_signed=*/false);
  }

  std::vector<std::string> check() const override {
    Transfer(settings_).probe();
    const auto& keys = settings_.signing_keys;
    if (keys.empty() && settings_.authorization.empty() && !settings_.tokens &&
        settings_.tls.cert_file.empty()) {
      return {"the endpoint cannot tell these requests from forged ones; set the sink option secret"};
    }
    if (std::ranges::any_of(keys, [](const auto& key) { return key.size() < min_key_bytes; })) {
      return {"a signing secret has fewer than 24 bytes; make one with `openssl rand -base64 32`"};
    }
    return {};
  }

  std::unique_ptr<Sink> open(std::string_view /*source*/) const override { return make_sink(settings_); }

 private:
  Settings settings_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  start_libcurl();
  return std::make_unique<Webhook>(Settings::parse(url, options));
}

}  // namespace

SinkKind kind() {
  return {.title = "Webhooks",
          .schemes = {"http", "https"},
          .url_forms = "http[s]://",
          .settings = Settings::declared_settings(),
          .note = "Options cannot go in the URL, whose query belongs to the endpoint.",
          .parse = parse};
}

}  // namespace outferry::webhook

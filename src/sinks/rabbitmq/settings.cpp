#include "sinks/rabbitmq/settings.hpp"

#include <cstdint>
#include <optional>

#include "sinks/common/timeout.hpp"
#include "sinks/rabbitmq/amqp.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::rabbitmq {
namespace {

using namespace std::chrono_literals;

enum class Mechanism : std::uint8_t { plain, external };

const TextSetting exchange_setting({"exchange", "NAME", "Where messages go; empty for the default exchange"},
                                   "amq.topic");
const BooleanSetting mandatory_setting({"mandatory", "true|false",
                                        "With false, a message that matches no queue is lost"},
                                       true);
const DurationSetting heartbeat_setting({"heartbeat", "TIME", "The heartbeat interval to ask for"}, 30s,
                                        {1s, 1h});
const DurationSetting timeout_setting = sink_timeout_setting("How long a message may wait for its confirm");
const TextSetting user_setting({"user", "NAME", "The user, in place of the URL's"}, "guest");
const TextSetting password_setting({"password", "TEXT", "The password, in place of the URL's"}, "guest");
const ChoiceSetting mechanism_setting({"mechanism", "plain|external",
                                       "With external, the client certificate is the login"},
                                      Mechanism::plain);

// The option wins over the URL, and the URL over the default.
std::string take_login_part(Options& options, const TextSetting& setting,
                            const std::optional<std::string>& in_url) {
  const auto value = setting.take(options);
  return options.has(setting) ? value : in_url.value_or(value);
}

}  // namespace

SettingList Settings::declared_settings() {
  return concatenate({{exchange_setting, mandatory_setting, heartbeat_setting, timeout_setting, user_setting,
                       password_setting, mechanism_setting},
                      TlsFiles::declared_settings()});
}

Settings Settings::parse(std::string_view url, Options& options) {
  Settings settings;
  settings.uses_tls = lowercase(url).starts_with("amqps:");
  const auto parts = parse_url(url, settings.uses_tls ? 5671 : 5672, options);
  settings.address = parts.describe();
  settings.hosts = parts.hosts;
  settings.vhost = parts.path.empty() ? "/" : parts.path;
  if (settings.vhost.size() > max_short_string_bytes || settings.vhost.find('\0') != std::string::npos) {
    throw ConfigError("the virtual host in the URL must be at most 255 bytes, none of them NUL");
  }
  settings.user = take_login_part(options, user_setting, parts.user);
  settings.password = take_login_part(options, password_setting, parts.password);
  settings.tls = TlsFiles::take(options, settings.uses_tls);
  settings.logs_in_by_certificate = mechanism_setting.take(options) == Mechanism::external;
  if (settings.logs_in_by_certificate && settings.tls.cert_file.empty()) {
    options.refuse(mechanism_setting, "can be external only with amqps://, cert_file and key_file");
  }
  settings.exchange = exchange_setting.take(options);
  if (settings.exchange.size() > max_short_string_bytes)
    options.refuse(exchange_setting, "is over 255 bytes long");
  settings.mandatory = mandatory_setting.take(options);
  settings.heartbeat = std::chrono::ceil<std::chrono::seconds>(heartbeat_setting.take(options));
  settings.timeout = timeout_setting.take(options);
  options.refuse_unknown();
  return settings;
}

}  // namespace outferry::rabbitmq

#include "sinks/amqp1/settings.hpp"

#include "auth/token_settings.hpp"
#include "sinks/common/timeout.hpp"
#include "support/text.hpp"

namespace outferry::amqp1 {
namespace {

enum class Target : std::uint8_t { queue, topic, any };

const ChoiceSetting target_setting({"target", "queue|topic|any", "What an address must be, on Artemis"},
                                   Target::queue);
const Setting user_setting{"user", "NAME", "The user or the key's name, in place of the URL's"};
const Setting password_setting{"password", "TEXT", "The password or the key, in place of the URL's"};
const DurationSetting timeout_setting = sink_timeout_setting("How long a message may go unsettled");

}  // namespace

SettingList Settings::declared_settings() {
  return concatenate(
      {{target_setting, user_setting, password_setting, auth::token_file_setting, timeout_setting},
       TlsFiles::declared_settings()});
}

Settings Settings::parse(std::string_view text, Options& options) {
  const auto lower = lowercase(text);
  std::optional<ConnectionString> pasted;
  if (lower.starts_with("endpoint=")) pasted = ConnectionString::parse(text);
  const bool uses_tls = pasted ? !pasted->is_emulator : !lower.starts_with("amqp1:");
  auto url =
      parse_url(pasted ? "servicebus://" + pasted->host : std::string(text), uses_tls ? 5671 : 5672, options);

  Settings settings{.user = url.user, .password = url.password.value_or("")};
  if (auto user = options.text(user_setting)) settings.user = std::move(user);
  if (auto password = options.text(password_setting)) settings.password = std::move(*password);
  if (const auto files = TlsFiles::take(options, uses_tls); uses_tls) settings.tls = files;
  const auto target = target_setting.take(options);
  auto tokens = auth::take_token_file(options);

  if (url.scheme == "servicebus") {
    if (url.hosts.size() > 1 || !url.path.empty())
      throw ConfigError("the URL must be servicebus://NAMESPACE; each event names its own queue or topic");
    auto& host = url.hosts[0].host;
    if (!pasted && host != "localhost" && host.find_first_of(".:") == std::string::npos)
      host += ".servicebus.windows.net";
    auto login = pasted.value_or(ConnectionString{});
    if (settings.user) login.key_name = *std::exchange(settings.user, std::nullopt);
    if (!settings.password.empty()) login.key = settings.password;
    settings.service_bus.emplace(host, login, std::move(tokens));
  } else {
    if (tokens)
      options.refuse(auth::token_file_setting,
                     "is for Service Bus; elsewhere write ${file:PATH} as the password");
    if (target != Target::any)
      settings.capability = choice_at(target_setting, static_cast<std::size_t>(target));
    settings.virtual_host = url.path;
  }
  settings.description = url.describe();
  settings.hosts = url.hosts;
  settings.timeout = timeout_setting.take(options);
  options.refuse_unknown();
  return settings;
}

}  // namespace outferry::amqp1

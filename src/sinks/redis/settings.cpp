#include "sinks/redis/settings.hpp"

#include <limits>

#include "sinks/common/timeout.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::redis {
namespace {

const Setting maxlen_setting{"maxlen", "N", "Trim each stream to about this many entries, read or not"};
const IntegerSetting wait_setting({"wait", "N", "How many replicas must acknowledge an entry"}, 0, {0, 1000});
const DurationSetting timeout_setting =
    sink_timeout_setting("How long Redis may leave commands unanswered", std::chrono::seconds(10));
const Setting user_setting{"user", "NAME", "The ACL user, in place of the URL's"};
const Setting password_setting{"password", "TEXT", "The password, in place of the URL's"};

}  // namespace

SettingList Settings::declared_settings() {
  return concatenate({{maxlen_setting, wait_setting, timeout_setting, user_setting, password_setting},
                      TlsFiles::declared_settings()});
}

Settings Settings::parse(std::string_view text, Options options) {
  const auto url = parse_url(text, 6379, options);
  if (url.hosts.size() > 1) throw ConfigError("a Redis URL takes one host; name the primary");
  const auto database = url.path.empty() ? 0 : parse_integer(url.path).value_or(-1);
  if (database < 0) throw ConfigError("a Redis URL's path is a database number, as in redis://HOST:6379/0");

  Settings settings{.description = url.describe(),
                    .server = url.hosts.front(),
                    .database = database,
                    .user = url.user,
                    .password = url.password};
  if (auto user = options.text(user_setting)) settings.user = std::move(user);
  if (auto password = options.text(password_setting)) settings.password = std::move(password);
  const bool uses_tls = url.scheme == "rediss";
  if (auto files = TlsFiles::take(options, uses_tls); uses_tls) settings.tls = std::move(files);
  settings.timeout = timeout_setting.take(options);
  if (const auto entries = options.integer(maxlen_setting, 1, std::numeric_limits<std::int64_t>::max())) {
    settings.max_length = std::to_string(*entries);
  }
  settings.replicas = wait_setting.take(options);
  options.refuse_unknown();
  return settings;
}

}  // namespace outferry::redis

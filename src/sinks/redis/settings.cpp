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
const Setting sentinel_setting{"sentinel", "NAME",
                               "The URL names sentinels, which watch a primary of this name"};
const Setting sentinel_user_setting{"sentinel_user", "NAME", "The ACL user at the sentinels"};
const Setting sentinel_password_setting{"sentinel_password", "TEXT", "The password of the sentinels"};

}  // namespace

SettingList Settings::declared_settings() {
  return concatenate({{maxlen_setting, wait_setting, timeout_setting, user_setting, password_setting,
                       sentinel_setting, sentinel_user_setting, sentinel_password_setting},
                      TlsFiles::declared_settings()});
}

Settings Settings::parse(std::string_view text, Options options) {
  auto url = parse_url(text, 6379, options);
  const auto sentinel = options.text(sentinel_setting);
  if (sentinel) {
    Options unused;
    url = parse_url(text, 26379, unused);
  }
  const auto database = url.path.empty() ? 0 : parse_integer(url.path).value_or(-1);
  if (database < 0) throw ConfigError("a Redis URL's path is a database number, as in redis://HOST:6379/0");

  Settings settings{.description = url.describe(),
                    .hosts = url.hosts,
                    .sentinel = sentinel,
                    .is_cluster = !sentinel && url.hosts.size() > 1,
                    .database = database,
                    .login = {url.user, url.password}};
  if (auto user = options.text(user_setting)) settings.login.user = std::move(user);
  if (auto password = options.text(password_setting)) settings.login.password = std::move(password);
  settings.sentinel_login = {options.text(sentinel_user_setting), options.text(sentinel_password_setting)};
  if (!sentinel && (settings.sentinel_login.user || settings.sentinel_login.password))
    options.refuse(sentinel_setting, "is needed beside sentinel_user and sentinel_password");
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

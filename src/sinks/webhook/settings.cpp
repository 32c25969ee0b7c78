#include "sinks/webhook/settings.hpp"

#include <curl/curl.h>

#include "auth/token_settings.hpp"
#include "sinks/common/headers.hpp"
#include "sinks/common/timeout.hpp"
#include "sinks/webhook/signer.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/handle.hpp"
#include "support/text.hpp"

namespace outferry::webhook {
namespace {

const Setting secret_setting{"secret", "SECRET,...",
                             "Sign each request with these Standard Webhooks secrets"};
const IntegerSetting concurrency_setting({"concurrency", "N",
                                          "Requests open at once; unless set, overdue ones do not count"},
                                         32, {1, 512});
const Setting batch_setting{"batch", "N", "Post a JSON list of up to this many events of one key"};
const BooleanSetting keep_alive_setting({"keep_alive", "true|false",
                                         "With false, each request has a connection of its own"},
                                        true);
const DurationSetting timeout_setting = sink_timeout_setting("The limit on a whole request");
const Setting authorization_setting{"authorization", "TEXT",
                                    "The Authorization header, such as Bearer TOKEN"};
const Setting user_setting{"user", "NAME", "The user for basic authentication, in place of the URL's"};
const Setting password_setting{"password", "TEXT",
                               "The password for basic authentication, in place of the URL's"};
const Setting proxy_setting{"proxy", "URL", "An HTTP proxy"};

// Shorter text is not hidden in errors: it is no secret, and hiding it would garble an answer.
constexpr std::size_t min_confidential_bytes = 6;

std::optional<std::string> part(CURLU* url, CURLUPart which, unsigned flags = 0) {
  char* value = nullptr;
  if (curl_url_get(url, which, &value, flags) != CURLUE_OK) return std::nullopt;
  return Handle<char, curl_free>(value).get();
}

void take_authorization(Settings& settings, CURLU* url, Options& options) {
  auto user = options.text(user_setting);
  auto password = options.text(password_setting);
  if (!user) user = part(url, CURLUPART_USER, CURLU_URLDECODE);
  if (!password) password = part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
  settings.authorization = trim(options.text(authorization_setting).value_or(""));
  if (has_control_character(settings.authorization)) {
    options.refuse(authorization_setting, "must be one line, such as \"Bearer TOKEN\"");
  }
  if (!user && !password) return;
  if (!settings.authorization.empty())
    options.refuse(authorization_setting, "cannot go with a user or a password");
  settings.authorization = "Basic " + to_base64(user.value_or("") + ":" + password.value_or(""));
  settings.confidential.push_back(password.value_or(""));
}

void note_confidential(Settings& settings, CURLU* url) {
  auto& texts = settings.confidential;
  texts.push_back(settings.authorization.substr(settings.authorization.find(' ') + 1));
  for (const unsigned flags : {0U, unsigned{CURLU_URLDECODE}}) {
    const auto path = part(url, CURLUPART_PATH, flags).value_or("");
    const auto query = part(url, CURLUPART_QUERY, flags).value_or("");
    for (const auto segment : split(path, '/')) texts.emplace_back(segment);
    for (const auto pair : split(query, '&')) texts.emplace_back(pair.substr(pair.find('=') + 1));
  }
  std::erase_if(texts, [](const std::string& text) { return text.size() < min_confidential_bytes; });
}

}  // namespace

SettingList Settings::declared_settings() {
  return concatenate({{secret_setting, concurrency_setting, batch_setting, keep_alive_setting,
                       timeout_setting, authorization_setting, user_setting, password_setting, proxy_setting},
                      auth::token_settings(),
                      TlsFiles::declared_settings()});
}

Settings Settings::parse(std::string_view url, Options& options) {
  const Handle<CURLU, curl_url_cleanup> owned(curl_url());
  auto* parts = owned.get();
  if (const auto code = curl_url_set(parts, CURLUPART_URL, std::string(url).c_str(), 0); code != CURLUE_OK) {
    throw ConfigError(
        "cannot read the webhook's URL ({}); write https://host/path, and percent-encode "
        "special characters",
        curl_url_strerror(code));
  }
  Settings settings;
  const auto scheme = part(parts, CURLUPART_SCHEME).value_or("");
  settings.uses_tls = scheme == "https";
  settings.origin = fmt::format("{}://{}:{}", scheme, part(parts, CURLUPART_HOST).value_or(""),
                                part(parts, CURLUPART_PORT, CURLU_DEFAULT_PORT).value_or(""));
  take_authorization(settings, parts, options);
  settings.tokens = auth::take_token_source(options);
  if (settings.tokens && !settings.authorization.empty())
    throw ConfigError("token_file and token_url cannot go with authorization, a user or a password");
  note_confidential(settings, parts);
  curl_url_set(parts, CURLUPART_USER, nullptr, 0);
  curl_url_set(parts, CURLUPART_PASSWORD, nullptr, 0);
  settings.url = part(parts, CURLUPART_URL).value_or("");

  for (const auto& secret : options.list(secret_setting)) {
    auto key = decode_secret(trim(secret));
    if (!key)
      options.refuse(secret_setting, "must be whsec_ and then base64, as from `openssl rand -base64 32`");
    settings.signing_keys.push_back(std::move(*key));
  }
  // An empty secret is refused, so that an unset shell variable cannot turn signing off.
  if (options.has(secret_setting) && settings.signing_keys.empty()) {
    options.refuse(secret_setting, "must be filled in, or left out to send unsigned requests");
  }
  settings.tls = TlsFiles::take(options, settings.uses_tls);
  settings.proxy = options.text(proxy_setting).value_or("");
  // The proxy's URL is checked here, because libcurl's own error would quote its password.
  if (!settings.proxy.empty() && curl_url_set(Handle<CURLU, curl_url_cleanup>(curl_url()).get(),
                                              CURLUPART_URL, settings.proxy.c_str(), 0) != CURLUE_OK) {
    options.refuse(proxy_setting, "must be a URL such as http://proxy.example:3128");
  }
  settings.concurrency = concurrency_setting.take(options);
  // Overdue requests get no extra room if the user set a limit, which may be all that the endpoint can bear.
  settings.max_overdue = options.has(concurrency_setting) ? 0 : 512;
  settings.batch = options.integer(batch_setting, 1, 1000);
  settings.keeps_alive = keep_alive_setting.take(options);
  settings.timeout = timeout_setting.take(options);
  options.refuse_unknown();
  return settings;
}

}  // namespace outferry::webhook

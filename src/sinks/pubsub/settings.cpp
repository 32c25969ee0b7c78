#include "sinks/pubsub/settings.hpp"

#include "auth/token_settings.hpp"
#include "sinks/common/timeout.hpp"
#include "sinks/pubsub/credentials.hpp"
#include "support/environment.hpp"

namespace outferry::pubsub {
namespace {

const Setting endpoint_setting{"endpoint", "URL",
                               "The service's address, such as a region's; http:// for an emulator"};
const BooleanSetting ordering_keys_setting({"ordering_keys", "true|false",
                                            "Send an event's key as its ordering key"},
                                           true);
const Setting credentials_setting{"credentials_file", "FILE",
                                  "Google credentials, in place of GOOGLE_APPLICATION_CREDENTIALS"};
const IntegerSetting concurrency_setting({"concurrency", "N", "Requests open at once for one topic"}, 400,
                                         {1, 2000});
const DurationSetting timeout_setting = sink_timeout_setting("How long an event may wait for its answer");

Endpoint take_endpoint(Options& options) {
  if (const auto url = options.text(endpoint_setting))
    return Endpoint::parse(contains_any(*url, {"://"}) ? *url : "https://" + *url, endpoint_setting.name);
  constexpr const char* variable = "PUBSUB_EMULATOR_HOST";
  const auto emulator = environment_variable(variable);
  if (emulator.empty()) return {.server = {"pubsub.googleapis.com", 443}};
  return Endpoint::parse(contains_any(emulator, {"://"}) ? emulator : "http://" + emulator, variable);
}

}  // namespace

SettingList Settings::declared_settings() {
  return concatenate({{endpoint_setting, ordering_keys_setting, credentials_setting, auth::token_file_setting,
                       concurrency_setting, timeout_setting},
                      TlsFiles::declared_settings()});
}

// The project is not read as a host, because one that belongs to a domain has a colon in its id.
Settings Settings::parse(std::string_view url, Options& options) {
  constexpr std::string_view start = "pubsub://";
  const auto query = std::min(url.find('?'), url.size());
  Settings settings{.project = lowercase(url.substr(0, query).substr(std::min(start.size(), query)))};
  if (settings.project.ends_with('/')) settings.project.pop_back();
  if (!lowercase(url).starts_with(start) || settings.project.empty() ||
      settings.project.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") != std::string::npos) {
    throw ConfigError(
        "the URL must be pubsub://PROJECT, with no login and no topic; each event names its own topic");
  }
  parse_url(fmt::format("{}project{}", start, url.substr(query)), 0, options);

  settings.endpoint = take_endpoint(options);
  settings.description = fmt::format("{}{}", start, settings.project);
  if (!settings.endpoint.server.host.ends_with(".googleapis.com"))
    settings.description += "?endpoint=" + settings.endpoint.origin();
  const auto files = TlsFiles::take(options, settings.endpoint.uses_tls);
  const auto from_file = auth::take_token_file(options);
  const auto credentials = options.text(credentials_setting);
  if (from_file && credentials) options.refuse(credentials_setting, "cannot go with token_file");
  // A token is never sent in the clear.
  if (settings.endpoint.uses_tls) {
    settings.tls = files;
    settings.tokens = from_file ? from_file : google_tokens(credentials.value_or(""));
  }
  settings.has_ordering_keys = ordering_keys_setting.take(options);
  settings.concurrency = concurrency_setting.take(options);
  settings.timeout = timeout_setting.take(options);
  options.refuse_unknown();
  return settings;
}

}  // namespace outferry::pubsub

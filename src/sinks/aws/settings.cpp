#include "sinks/aws/settings.hpp"

#include "auth/aws_api.hpp"
#include "sinks/common/timeout.hpp"
#include "support/text.hpp"

namespace outferry::aws {
namespace {

const Setting endpoint_setting{"endpoint", "URL", "The service's address, in place of the region's"};
const IntegerSetting concurrency_setting({"concurrency", "N", "Requests open at once for one topic"}, 16,
                                         {1, 256});
const DurationSetting timeout_setting = sink_timeout_setting("How long an event may wait for its answer");

}  // namespace

const Setting account_setting{"account", "ID", "The AWS account to send to, in place of the login's own"};

SettingList Settings::declared_settings() {
  return concatenate(
      {{endpoint_setting, concurrency_setting, timeout_setting}, TlsFiles::declared_settings()});
}

Settings Settings::take(std::string_view url, Options& options, std::string service,
                        std::string_view variable_suffix) {
  const auto parts = parse_url(url, 0, options);
  Settings settings{
      .service = std::move(service), .region = lowercase(parts.hosts[0].host), .path = parts.path};
  if (parts.hosts.size() > 1 || parts.hosts[0].port != 0 || !auth::is_aws_region(settings.region)) {
    throw ConfigError(
        "the URL must name a region, as in {}://eu-west-1; give an address as the option endpoint",
        parts.scheme);
  }
  const auto endpoint = options.text(endpoint_setting);
  settings.endpoint = endpoint ? Endpoint::parse(*endpoint, endpoint_setting.name)
                               : auth::aws_endpoint(settings.service, variable_suffix, settings.region);
  settings.description = fmt::format("{}://{}{}{}", parts.scheme, settings.region,
                                     parts.path.empty() ? "" : "/", printable(parts.path));
  // Each of a service's own endpoints in a region, public or private, leads to the same place.
  if (!contains_any(settings.endpoint.server.host, {".amazonaws."}))
    settings.description += "?endpoint=" + settings.endpoint.origin();
  settings.tls = TlsFiles::take(options, settings.endpoint.uses_tls);
  if (settings.tls.ca_file.empty()) settings.tls.ca_file = auth::aws_authorities().ca_file;

  if (parts.user) {
    const auth::Expiring<auth::AwsKeys> keys{{*parts.user, parts.password.value_or("")},
                                             "the keys in the URL"};
    settings.credentials = std::make_shared<auth::AwsCredentials>([keys] { return auth::Expiring(keys); });
  } else {
    settings.credentials = auth::aws_credentials(settings.region);
  }
  settings.concurrency = concurrency_setting.take(options);
  settings.timeout = timeout_setting.take(options);
  return settings;
}

std::string take_account(Options& options, Settings& settings) {
  if (!settings.path.empty())
    throw ConfigError("the URL takes no path; each event names its own topic, or set --topic-template");
  auto account = options.text(account_setting).value_or("");
  if (account.empty()) return account;
  if (account.size() != 12 || account.find_first_not_of("0123456789") != std::string::npos)
    options.refuse(account_setting, "must be twelve digits");
  settings.description +=
      fmt::format("{}account={}", contains_any(settings.description, {"?"}) ? '&' : '?', account);
  return account;
}

}  // namespace outferry::aws

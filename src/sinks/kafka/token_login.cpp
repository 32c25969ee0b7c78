#include "sinks/kafka/token_login.hpp"

#include <algorithm>

#include "auth/aws_api.hpp"
#include "auth/aws_tokens.hpp"
#include "auth/token_settings.hpp"
#include "support/text.hpp"

namespace outferry::kafka {
namespace {

const Setting region_setting{"aws_region", "REGION", "For AWS_MSK_IAM, if the brokers' names do not have it"};

constexpr std::string_view oauth_prefix = "sasl.oauthbearer.";
// librdkafka's names for client credentials, which vendors' instructions use, and ours.
const std::map<std::string_view, std::string_view> oidc_names{{"token.endpoint.url", "token_url"},
                                                              {"client.id", "client_id"},
                                                              {"client.secret", "client_secret"},
                                                              {"scope", "scope"}};

// Settings that only librdkafka knows, such as a JWT assertion's, leave the whole login to it.
void adopt_oidc_names(Options& options) {
  Options oauth = Options(options).section(oauth_prefix);
  if (lowercase(oauth.text("method").value_or("")) != "oidc") return;
  oauth.ignore("extensions");
  if (!std::ranges::all_of(oauth.remaining(), [](const auto& name) { return oidc_names.contains(name); }))
    return;
  options.ignore(fmt::format("{}method", oauth_prefix));
  for (const auto& [theirs, ours] : oidc_names) {
    const auto name = fmt::format("{}{}", oauth_prefix, theirs);
    if (auto value = options.text(name))
      options.set(std::string(ours), std::move(*value), options.origin(name));
  }
}

}  // namespace

SettingList TokenLogin::declared_settings() {
  return concatenate({{region_setting}, auth::token_settings()});
}

TokenLogin TokenLogin::take(Options& options, std::string_view mechanism, const HostPort& broker) {
  adopt_oidc_names(options);
  TokenLogin login{auth::take_token_source(options)};
  const auto region = options.text(region_setting);
  if (lowercase(mechanism) == "aws_msk_iam") {
    const auto known = region.value_or(auth::aws_region_for(broker.host));
    if (!auth::is_aws_region(known))
      options.refuse(region_setting, "must name the cluster's region, such as eu-west-1");
    if (login.tokens)
      options.refuse("sasl.mechanism", "cannot be AWS_MSK_IAM beside token_file or token_url");
    login.tokens = auth::msk_tokens(known);
  } else if (region) {
    options.refuse(region_setting, "needs sasl.mechanism=AWS_MSK_IAM");
  } else if (login.tokens && options.has("sasl.mechanism") && lowercase(mechanism) != "oauthbearer") {
    options.refuse("sasl.mechanism", "must be OAUTHBEARER beside token_file or token_url");
  }
  if (!login.tokens) return login;
  const auto name = fmt::format("{}extensions", oauth_prefix);
  for (const auto& pair : options.list(name)) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos) options.refuse(name, "must be NAME=VALUE, with commas between several");
    login.extensions.emplace_back(trim(pair.substr(0, equals)));
    login.extensions.emplace_back(trim(pair.substr(equals + 1)));
  }
  return login;
}

void TokenLogin::refresh(rd_kafka_t* client, auth::TokenSource::Held& given) const {
  using namespace std::chrono_literals;
  const auto token = tokens->current();
  if (!token || token == given) return;
  std::vector<const char*> words(extensions.size());
  std::ranges::transform(extensions, words.begin(), [](const std::string& word) { return word.c_str(); });
  const auto expiry = token->expires_at.value_or(wall_time() + 1h).time_since_epoch() / 1ms;
  char problem[512];
  if (rd_kafka_oauthbearer_set_token(client, token->secret.c_str(), expiry, "outferry", words.data(),
                                     words.size(), problem, sizeof problem) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error("librdkafka refuses the token from {}, or sasl.oauthbearer.extensions", token->origin);
  }
  given = token;
}

}  // namespace outferry::kafka

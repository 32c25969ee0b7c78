#include "auth/token_settings.hpp"

#include "support/encoding.hpp"
#include "support/file.hpp"

namespace outferry::auth {

const Setting token_file_setting{"token_file", "FILE", "A bearer token, which another program keeps fresh"};

namespace {

enum class ClientAuth : std::uint8_t { basic, post };

const Setting token_url_setting{"token_url", "URL",
                                "An OAuth 2 token endpoint that takes client credentials"};
const Setting client_id_setting{"client_id", "TEXT", "The OAuth 2 client"};
const Setting client_secret_setting{"client_secret", "TEXT", "The OAuth 2 client's secret"};
const Setting scope_setting{"scope", "TEXT", "The scopes to ask for, with blanks between them"};
const Setting audience_setting{"audience", "TEXT", "The audience to ask for"};
const ChoiceSetting client_auth_setting({"client_auth", "basic|post",
                                         "Whether the client's secret goes in a header or in the form"},
                                        ClientAuth::basic);
const Setting token_ca_setting{"token_ca_file", "FILE", "Authorities for the token endpoint's certificate"};

SettingList client_settings() {
  return {client_id_setting, client_secret_setting, scope_setting,
          audience_setting,  client_auth_setting,   token_ca_setting};
}

}  // namespace

std::shared_ptr<TokenSource> take_token_file(Options& options) {
  const auto path = options.text(token_file_setting);
  if (!path) return nullptr;
  if (const auto defect = find_credential_file_defect(*path))
    options.refuse(token_file_setting, "names a file that " + *defect);
  return std::make_shared<TokenSource>(
      [path = *path] { return make_token(read_secret_file(path), "the file " + path); });
}

SettingList token_settings() {
  return concatenate({{token_file_setting, token_url_setting}, client_settings()});
}

std::shared_ptr<TokenSource> take_token_source(Options& options) {
  auto from_file = take_token_file(options);
  const auto url = options.text(token_url_setting);
  if (!url) {
    refuse_any(options, client_settings(), "needs token_url");
    for (const auto& setting : client_settings()) options.ignore(setting);
    return from_file;
  }
  if (from_file) options.refuse(token_file_setting, "cannot go with token_url");
  const auto origin = Endpoint::parse(url->substr(0, url->find('?')), token_url_setting.name).origin();
  const auto id = options.text(client_id_setting).value_or("");
  const auto secret = options.text(client_secret_setting).value_or("");
  if (id.empty() || secret.empty()) options.refuse(token_url_setting, "needs client_id and client_secret");

  const bool is_basic = client_auth_setting.take(options) == ClientAuth::basic;
  auto request = post_form(*url, {{"grant_type", "client_credentials"},
                                  {"scope", options.text(scope_setting).value_or("")},
                                  {"audience", options.text(audience_setting).value_or("")},
                                  {"client_id", is_basic ? "" : id},
                                  {"client_secret", is_basic ? "" : secret}});
  if (is_basic)
    request.headers["authorization"] = "Basic " + to_base64(url_encode(id) + ":" + url_encode(secret));
  const TlsFiles tls{.ca_file = options.text(token_ca_setting).value_or("")};
  return std::make_shared<TokenSource>(
      [request, origin, tls] { return request_token(request, origin, tls); });
}

}  // namespace outferry::auth

#include "sinks/pubsub/credentials.hpp"

#include <openssl/pem.h>
#include <unistd.h>

#include "network/json_answer.hpp"
#include "support/environment.hpp"
#include "support/moment.hpp"

namespace outferry::pubsub {
namespace {

using auth::Token;

constexpr const char* pubsub_scope = "https://www.googleapis.com/auth/pubsub";
constexpr const char* platform_scope = "https://www.googleapis.com/auth/cloud-platform";

// A file of credentials, or an object in it.
struct Credentials {
  const Json& json;
  const std::string& path;

  std::string optional(const char* name, std::string_view fallback = {}) const {
    const auto text = text_member(json, name);
    return std::string(text.empty() ? fallback : text);
  }

  std::string required(const char* name) const {
    auto text = optional(name);
    if (text.empty())
      throw ConfigError("{} lacks \"{}\"; it must be a JSON file of Google credentials", path, name);
    return text;
  }

  std::string token_url() const { return optional("token_uri", "https://oauth2.googleapis.com/token"); }
};

std::string sign_rs256(const Credentials& account, const std::string& text) {
  const auto pem = account.required("private_key");
  const Handle<BIO, BIO_free> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  // The callback keeps OpenSSL from asking for a passphrase on the terminal.
  const Handle<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(
      source.get(), nullptr, [](char*, int, int, void*) { return 0; }, nullptr));
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::size_t size = key ? EVP_PKEY_get_size(key.get()) : 0;
  std::string signature(size, '\0');
  if (!key || !context || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    throw ConfigError("the private_key in {} cannot sign; make a new key for the service account",
                      account.path);
  }
  return signature.substr(0, size);
}

Token from_service_account(const Credentials& account) {
  const auto now = wall_time().time_since_epoch() / std::chrono::seconds(1);
  const Json header{{"alg", "RS256"}, {"typ", "JWT"}, {"kid", account.optional("private_key_id")}};
  const Json claims{{"iss", account.required("client_email")},
                    {"scope", pubsub_scope},
                    {"aud", "https://oauth2.googleapis.com/token"},
                    {"iat", now},
                    {"exp", now + 3600}};
  const auto text = auth::to_base64url(header.dump()) + "." + auth::to_base64url(claims.dump());
  const auto assertion = text + "." + auth::to_base64url(sign_rs256(account, text));
  return auth::request_token(
      post_form(account.token_url(),
                {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", assertion}}),
      "the service account " + printable(account.required("client_email")));
}

Token from_user(const Credentials& user) {
  std::map<std::string, std::string> form{{"grant_type", "refresh_token"}};
  for (const char* name : {"client_id", "client_secret", "refresh_token"}) form[name] = user.required(name);
  return auth::request_token(post_form(user.token_url(), form), "the user's login in " + user.path);
}

// The token that another identity provider has given the workload.
std::string read_subject_token(const Credentials& source) {
  std::string content;
  if (const auto file = source.optional("file"); !file.empty()) {
    content = auth::read_secret_file(file);
  } else if (!source.optional("url").empty() && source.optional("environment_id").empty()) {
    HttpRequest request{.method = "GET", .url = source.required("url")};
    for (const auto& header : member(source.json, "headers").items()) {
      if (header.value().is_string()) request.headers[header.key()] = header.value().get<std::string>();
    }
    auto response = fetch(std::move(request));
    if (response.status != 200)
      throw Error("the credential_source in {} answers HTTP {}", source.path, response.status);
    content = trim(response.body);
  } else {
    throw ConfigError("the credential_source in {} must be a file or a URL; for others, set token_file",
                      source.path);
  }
  const auto field = std::string(text_member(member(source.json, "format"), "subject_token_field_name"));
  return field.empty() ? content : std::string(text_member(parse_json(content), field.c_str()));
}

Token impersonate(const std::string& url, const Token& own) {
  HttpRequest request{.url = url, .body = fmt::format(R"({{"scope":["{}"]}})", pubsub_scope)};
  request.headers["authorization"] = "Bearer " + own.secret;
  request.headers["content-type"] = "application/json";
  const auto response = fetch(std::move(request));
  const auto answer = parse_json(response.body);
  const auto expires_at = parse_timestamp(text_member(answer, "expireTime"));
  if (response.status == 403) {
    throw ConfigError("{} may not act as its service account; grant it roles/iam.workloadIdentityUser",
                      own.origin);
  }
  if (!expires_at) throw Error("{} cannot act as its service account: HTTP {}", own.origin, response.status);
  return auth::make_token(text_member(answer, "accessToken"), own.origin, expires_at);
}

Token from_workload_identity(const Credentials& account) {
  const auto impersonation = account.optional("service_account_impersonation_url");
  const auto subject = read_subject_token({member(account.json, "credential_source"), account.path});
  const auto token = auth::request_token(
      post_form(account.required("token_url"),
                {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                 {"audience", account.required("audience")},
                 {"scope", impersonation.empty() ? pubsub_scope : platform_scope},
                 {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                 {"subject_token_type", account.required("subject_token_type")},
                 {"subject_token", subject}}),
      "the workload identity in " + account.path);
  return impersonation.empty() ? token : impersonate(impersonation, token);
}

Token from_file(const std::string& path) {
  const auto json = parse_json(auth::read_secret_file(path));
  const Credentials file{json, path};
  const auto type = file.required("type");
  if (type == "service_account") return from_service_account(file);
  if (type == "external_account") return from_workload_identity(file);
  if (type == "authorized_user") return from_user(file);
  throw ConfigError("{} has credentials of the type \"{}\", which outferry does not read; set token_file",
                    path, printable(type, 40));
}

Token from_metadata_server() {
  HttpRequest request{.method = "GET"};
  request.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                            environment_variable("GCE_METADATA_HOST", "metadata.google.internal"));
  request.headers["metadata-flavor"] = "Google";
  return auth::request_token(std::move(request),
                             "the metadata server, as GOOGLE_APPLICATION_CREDENTIALS is not set");
}

}  // namespace

std::shared_ptr<auth::TokenSource> google_tokens(const std::string& credentials_file) {
  auto path =
      credentials_file.empty() ? environment_variable("GOOGLE_APPLICATION_CREDENTIALS") : credentials_file;
  const auto gclouds =
      environment_variable("CLOUDSDK_CONFIG", environment_variable("HOME") + "/.config/gcloud") +
      "/application_default_credentials.json";
  if (path.empty() && access(gclouds.c_str(), F_OK) == 0) path = gclouds;
  return std::make_shared<auth::TokenSource>(
      [path] { return path.empty() ? from_metadata_server() : from_file(path); });
}

}  // namespace outferry::pubsub

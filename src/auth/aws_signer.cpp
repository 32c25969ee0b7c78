#include "auth/aws_signer.hpp"

#include <fmt/chrono.h>

#include "auth/token.hpp"
#include "support/encoding.hpp"

namespace outferry::auth {
namespace {

constexpr std::string_view signing_algorithm = "AWS4-HMAC-SHA256";

std::string time_of(const AwsSigner& signer) {
  return fmt::format("{:%Y%m%dT%H%M%SZ}",
                     fmt::gmtime(signer.now.time_since_epoch() / std::chrono::seconds(1)));
}

std::string scope_of(const AwsSigner& signer) {
  return fmt::format("{:.8}/{}/{}/aws4_request", time_of(signer), signer.region, signer.service);
}

std::string names_of(const std::map<std::string, std::string>& headers) {
  std::string names;
  for (const auto& [name, value] : headers) names.append(names.empty() ? "" : ";").append(name);
  return names;
}

std::string signature_of(const AwsSigner& signer, const HttpRequest& request, std::string_view path,
                         std::string_view query) {
  auto canonical = fmt::format("{}\n{}\n{}\n", request.method, path, query);
  for (const auto& [name, value] : request.headers) canonical += fmt::format("{}:{}\n", name, value);
  canonical += fmt::format("\n{}\n{}", names_of(request.headers), to_hex(sha256(request.body)));

  const auto scope = scope_of(signer);
  auto key = "AWS4" + signer.keys.secret;
  for (const auto part : split(scope, '/')) key = hmac_sha256(key, part);
  return to_hex(hmac_sha256(key, fmt::format("{}\n{}\n{}\n{}", signing_algorithm, time_of(signer), scope,
                                             to_hex(sha256(canonical)))));
}

}  // namespace

void AwsSigner::sign(HttpRequest& request, const Endpoint& endpoint) const {
  request.url = endpoint.url();
  request.headers["host"] = endpoint.authority();
  request.headers["x-amz-date"] = time_of(*this);
  if (!keys.session_token.empty()) request.headers["x-amz-security-token"] = keys.session_token;
  auto authorization = fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", signing_algorithm,
                                   keys.id, scope_of(*this), names_of(request.headers),
                                   signature_of(*this, request, endpoint.path, ""));
  request.headers["authorization"] = std::move(authorization);
}

std::string AwsSigner::presign(const std::string& host, std::map<std::string, std::string> query,
                               std::chrono::seconds life) const {
  query["X-Amz-Algorithm"] = signing_algorithm;
  query["X-Amz-Credential"] = keys.id + "/" + scope_of(*this);
  query["X-Amz-Date"] = time_of(*this);
  query["X-Amz-Expires"] = std::to_string(life.count());
  query["X-Amz-Security-Token"] = keys.session_token;
  query["X-Amz-SignedHeaders"] = "host";
  const auto text = encode_form(query);
  const HttpRequest request{.method = "GET", .headers = {{"host", host}}};
  return text + "&X-Amz-Signature=" + signature_of(*this, request, "/", text);
}

}  // namespace outferry::auth

#include "auth/aws_api.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <cctype>

#include "network/json_answer.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"

namespace outferry::auth {

bool is_aws_region(std::string_view text) {
  const auto parts = split(text, '-');
  return parts.size() >= 3 && !parts.back().empty() && parts.back().size() <= 2 &&
         std::isdigit(static_cast<unsigned char>(text.back())) != 0 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

std::string aws_region_for(std::string_view host) {
  const auto labels = split(host, '.');
  const auto region = std::find_if(labels.rbegin(), labels.rend(), is_aws_region);
  if (contains_any(host, {".amazonaws.com"}) && region != labels.rend()) return std::string(*region);
  return environment_variable("AWS_REGION", environment_variable("AWS_DEFAULT_REGION"));
}

Endpoint aws_endpoint(std::string_view service, std::string_view variable_suffix, std::string_view region) {
  for (const auto& name :
       {fmt::format("AWS_ENDPOINT_URL_{}", variable_suffix), std::string("AWS_ENDPOINT_URL")}) {
    if (const auto url = environment_variable(name); !url.empty()) return Endpoint::parse(url, name);
  }
  const auto* domain = region.starts_with("cn-")     ? "amazonaws.com.cn"
                       : region.starts_with("eusc-") ? "amazonaws.eu"
                                                     : "amazonaws.com";
  return {.server = {fmt::format("{}.{}.{}", service, region, domain), 443}};
}

TlsFiles aws_authorities() { return {.ca_file = environment_variable("AWS_CA_BUNDLE")}; }

AwsError::AwsError(std::string_view full_code, std::string_view message) {
  full_code.remove_prefix(full_code.find_last_of("#.") + 1);
  if (full_code.ends_with("Exception")) full_code.remove_suffix(std::string_view("Exception").size());
  code = full_code;
  // The message of a wrong signature quotes the request, and so its session token.
  const bool shows_message = !message.empty() && !contains_any(lowercase(message), {"security-token"});
  text = printable(code, 60) + (shows_message ? ": " + printable(message, 300) : "");
}

AwsError AwsError::in(const HttpResponse& response) {
  const auto json = parse_json(response.body);
  if (const auto type = text_member(json, "__type"); !type.empty())
    return {type, text_member(json, json.contains("message") ? "message" : "Message")};
  pugi::xml_document xml;
  xml.load_buffer(response.body.data(), response.body.size());
  if (const auto error = xml.child("ErrorResponse").child("Error"))
    return {error.child_value("Code"), error.child_value("Message")};
  return {fmt::format("HTTP {}", response.status), ""};
}

bool AwsError::is_throttling() const {
  return contains_any(code, {"Throttl", "TooManyRequests", "LimitExceeded", "SlowDown", "HTTP 429"});
}

bool AwsError::is_about_login() const {
  constexpr std::string_view codes[] = {
      "ExpiredToken",        "RequestExpired",        "InvalidClientTokenId", "UnrecognizedClient",
      "InvalidAccessKeyId",  "SignatureDoesNotMatch", "InvalidSignature",     "IncompleteSignature",
      "InvalidSecurity",     "AuthFailure",           "InvalidIdentityToken", "MissingAuthenticationToken",
      "RequestTimeTooSkewed"};
  return std::ranges::count(codes, code) > 0;
}

}  // namespace outferry::auth

#pragma once

#include <string>
#include <string_view>

#include "network/http.hpp"

// AWS Signature Version 4. libcurl's own cannot sign a URL, which the tokens for MSK and RDS are.
namespace outferry::auth {

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string session_token;  // empty for keys that do not expire
};

struct AwsSigner {
  const AwsKeys& keys;
  std::string_view region;
  std::string_view service;
  Timestamp now;

  // Addresses a request to the endpoint, and adds the signature's headers.
  void sign(HttpRequest& request, const Endpoint& endpoint) const;

  // The query of a GET of the host's root that is valid for this long, with its signature.
  std::string presign(const std::string& host, std::map<std::string, std::string> query,
                      std::chrono::seconds life) const;
};

}  // namespace outferry::auth

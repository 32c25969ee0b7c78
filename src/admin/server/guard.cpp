#include "admin/server/guard.hpp"

#include <arpa/inet.h>
#include <openssl/crypto.h>

#include <algorithm>

#include "support/text.hpp"

namespace outferry::admin {
namespace {

bool is_address(const std::string& host) {
  in6_addr parsed{};
  if (host.starts_with('[') && host.ends_with(']')) {
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &parsed) == 1;
  }
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1;
}

std::string_view without_port(std::string_view authority) {
  const auto last = authority.find_last_not_of("0123456789");
  return last != std::string_view::npos && authority[last] == ':' ? authority.substr(0, last) : authority;
}

}  // namespace

bool is_loopback(const ListenSettings& settings) {
  const std::string& host = settings.host;
  return host == "localhost" || host == "[::1]" || (host.starts_with("127.") && is_address(host));
}

void require_known_host(const ListenSettings& settings, const Request& request) {
  // A request with no Host header passes: it is from no browser.
  const auto host = lowercase(without_port(request.header("host").value_or("localhost")));
  if (is_address(host) || host == "localhost" || host == settings.host ||
      std::ranges::count(settings.allowed_hosts, host) > 0) {
    return;
  }
  throw Refusal(Status::forbidden,
                "the host name \"{}\" is not allowed; if it is yours, add it to --allowed-hosts",
                printable(host, 100));
}

void require_same_origin(const Request& request) {
  const auto site = request.header("sec-fetch-site");
  const auto origin = request.header("origin");
  const auto host = std::string(request.header("host").value_or(""));
  // Browsers send Sec-Fetch-Site only to HTTPS and to loopback. It stays true when a proxy rewrites the host.
  const bool is_same = site ? site == "same-origin" || site == "none"
                            : !origin || origin == "http://" + host || origin == "https://" + host;
  if (!is_same) throw Refusal(Status::forbidden, "cross-site requests are refused; open the console itself");
}

void require_token(const ListenSettings& settings, const Request& request) {
  if (settings.token.empty()) {
    throw Refusal(Status::forbidden,
                  "payloads and actions are off; start the relay with OUTFERRY_ADMIN_TOKEN set");
  }
  constexpr std::string_view scheme = "bearer ";
  const auto authorization = request.header("authorization").value_or("");
  if (lowercase(authorization.substr(0, scheme.size())) != scheme) {
    throw Refusal(Status::unauthorized, "this needs the admin token, as `Authorization: Bearer TOKEN`");
  }
  const auto given = authorization.substr(scheme.size());
  if (given.size() != settings.token.size() ||
      CRYPTO_memcmp(given.data(), settings.token.data(), given.size()) != 0) {
    throw Refusal(Status::unauthorized, "the token is wrong; use the relay's admin_token");
  }
}

}  // namespace outferry::admin

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "support/options.hpp"

namespace outferry {

struct HostPort {
  std::string host;  // an IPv6 address has no brackets
  int port;

  bool operator==(const HostPort&) const = default;
  bool operator<(const HostPort& other) const {
    return std::tie(port, host) < std::tie(other.port, other.host);
  }
  std::string text() const;  // host:port, with brackets where they are needed
};

// scheme://[user[:password]@]host[:port][,host[:port]...][/path][?name=value&...], percent-decoded.
struct Url {
  std::string scheme;  // lower case
  std::optional<std::string> user;
  std::optional<std::string> password;
  std::vector<HostPort> hosts;  // at least one
  std::string path;             // without the first slash

  std::string describe() const;  // the scheme, hosts and path, and so no secret
};

// The query's parameters are added to `options`. Throws a ConfigError that does not repeat the URL.
Url parse_url(std::string_view text, int default_port, Options& options);

}  // namespace outferry

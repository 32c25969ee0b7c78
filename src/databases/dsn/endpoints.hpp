#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace outferry::dsn {

struct Endpoint {
  std::string host;  // a name, an address without brackets, a socket's path, or empty
  std::string port;  // digits, or empty
};

// Pairs a list of hosts with one port for all, or with one port each. A host may have a port of its own, as
// in "db:5433" or "[::1]:5433". Throws ConfigError for a host or port that cannot be one.
std::vector<Endpoint> split_endpoints(std::string_view hosts, std::string_view ports);

// The hosts or the ports, with commas between them.
std::string join_endpoints(const std::vector<Endpoint>& endpoints, std::string Endpoint::*part);

}  // namespace outferry::dsn

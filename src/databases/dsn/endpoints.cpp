#include "databases/dsn/endpoints.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::dsn {
namespace {

constexpr std::int64_t max_port = 65535;

// The text is not shown, because it is often a piece of a password that lacks its escapes.
[[noreturn]] void refuse_endpoint() {
  throw ConfigError(
      "cannot read the host and port; write host:port, and percent-encode special characters in a URL's "
      "password");
}

Endpoint read_endpoint(std::string_view host, std::string_view port) {
  if (host.starts_with('[')) {
    const auto close = host.find(']');
    if (close == std::string_view::npos) refuse_endpoint();
    const auto after = host.substr(close + 1);
    if (!after.empty() && after[0] != ':') refuse_endpoint();
    if (!after.empty()) port = after.substr(1);
    host = host.substr(1, close - 1);
  } else if (!host.starts_with('/') && std::ranges::count(host, ':') == 1) {
    port = host.substr(host.find(':') + 1);
    host = host.substr(0, host.find(':'));
  }
  const bool is_address = host.find(':') != std::string_view::npos;
  const auto before_zone = host.substr(0, host.find('%'));
  if (!host.starts_with('/') &&
      (host.find_first_of(" @=;&?()\\") != std::string_view::npos ||
       (is_address && before_zone.find_first_not_of("0123456789abcdefABCDEF:.") != std::string_view::npos))) {
    refuse_endpoint();
  }
  if (!port.empty() && (port.find_first_not_of("0123456789") != std::string_view::npos ||
                        parse_integer(port).value_or(max_port + 1) > max_port)) {
    refuse_endpoint();
  }
  return {std::string(host), std::string(port)};
}

}  // namespace

std::vector<Endpoint> split_endpoints(std::string_view hosts, std::string_view ports) {
  const auto host_list = split(hosts, ',');
  const auto port_list = split(ports, ',');
  if (port_list.size() != 1 && port_list.size() != host_list.size()) refuse_endpoint();
  std::vector<Endpoint> endpoints;
  endpoints.reserve(host_list.size());
  for (const auto host : host_list)
    endpoints.push_back(read_endpoint(trim(host), trim(port_list[endpoints.size() % port_list.size()])));
  return endpoints;
}

std::string join_endpoints(const std::vector<Endpoint>& endpoints, std::string Endpoint::*part) {
  std::string list;
  for (const Endpoint& endpoint : endpoints)
    (list += &endpoint == endpoints.data() ? "" : ",") += endpoint.*part;
  return list;
}

}  // namespace outferry::dsn

#include "sinks/redis/check.hpp"

#include <algorithm>

#include "sinks/redis/connection.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::redis {
namespace {

std::string read_info(Settings settings) {
  using namespace std::chrono_literals;
  settings.timeout = std::min<Duration>(settings.timeout, 5s);
  const auto deadline = Clock::now() + settings.timeout;
  const Wakeup never;
  Connection connection(settings);
  for (; Clock::now() < deadline; connection.wait(never, deadline)) {
    connection.exchange();
    if (connection.is_logged_in()) return connection.info();
  }
  throw Error("no answer for {}", format_duration(settings.timeout));
}

}  // namespace

std::vector<std::string> find_risks(std::string_view info, const Settings& settings) {
  std::vector<std::string> warnings;
  if (info_field(info, "cluster_enabled") == "1") {
    warnings.emplace_back(
        "Redis runs as a cluster, and redirects are not followed; keep every stream on this node");
  }
  if (info_field(info, "aof_enabled") == "0" && settings.replicas == 0) {
    warnings.emplace_back(
        "Redis keeps no append-only file, so its crash loses delivered events; set appendonly yes");
  }
  if (parse_integer(info_field(info, "connected_slaves")).value_or(0) > 0 && settings.replicas == 0) {
    warnings.emplace_back("Redis has replicas, and a failover loses the events that they lack; set wait=1");
  }
  if (info_field(info, "maxmemory_policy").starts_with("allkeys")) {
    warnings.emplace_back("Redis may evict a whole stream when it is full; set maxmemory-policy noeviction");
  }
  return warnings;
}

std::vector<std::string> check_server(const Settings& settings) {
  try {
    return find_risks(read_info(settings), settings);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", settings.description, error.what());
  } catch (const Error& error) {
    throw Error("{}: {}", settings.description, error.what());
  }
}

}  // namespace outferry::redis

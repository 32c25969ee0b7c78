#include "sinks/redis/check.hpp"

#include <algorithm>

#include "sinks/redis/connection.hpp"
#include "sinks/redis/layout.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::redis {
namespace {

std::vector<std::string> check_primary(const Settings& settings, const HostPort& server) {
  Connection connection(settings, server);
  connection.log_in(Clock::now() + std::min<Duration>(settings.timeout, std::chrono::seconds(5)));
  auto warnings = find_risks(connection.info(), settings);
  if (!connection.has_transactions()) {
    warnings.emplace_back(
        "each key sends one event per round trip; for a busy key, use Redis 7 or later and allow +multi and "
        "+exec");
  }
  return warnings;
}

// The check passes if any primary takes entries, since the streams of the others wait without harm.
std::vector<std::string> check_primaries(const Settings& settings) {
  const Layout layout =
      find_layout(settings, settings.hosts, std::min<Duration>(settings.timeout, std::chrono::seconds(3)));
  std::vector<std::string> warnings;
  if (layout.is_guess) {
    warnings.emplace_back(
        "the user may not ask the cluster for its slots, so a failover is followed late; allow "
        "+cluster|info and +cluster|slots");
  }
  std::size_t failures = 0;
  for (const auto& primary : layout.primaries()) {
    try {
      for (const auto& risk : check_primary(settings, primary))
        warnings.push_back(fmt::format("node {}: {}", primary.text(), risk));
    } catch (const ConfigError& error) {
      throw ConfigError("node {}: {}", primary.text(), error.what());
    } catch (const Error& error) {
      warnings.push_back(fmt::format("node {}: {}", primary.text(), error.what()));
      if (++failures == layout.primaries().size()) throw Error("{}", warnings.back());
    }
  }
  return warnings;
}

std::vector<std::string> check_any(Settings settings) {
  try {
    if (!settings.finds_primaries()) return check_primary(settings, settings.hosts.front());
  } catch (const IsCluster&) {
    settings.is_cluster = true;
  }
  return check_primaries(settings);
}

}  // namespace

std::vector<std::string> find_risks(std::string_view info, const Settings& settings) {
  std::vector<std::string> warnings;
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
    return check_any(settings);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", settings.description, error.what());
  } catch (const Error& error) {
    throw Error("{}: {}", settings.description, error.what());
  }
}

}  // namespace outferry::redis

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/service.hpp"
#include "support/setting.hpp"

// --listen: metrics, health checks, the JSON API and the console.
namespace outferry::admin {

struct ListenSettings {
  std::string host = "127.0.0.1";  // an IPv6 address has its brackets
  int port = 0;                    // zero for any that is free
  std::string token;               // empty if payloads and actions are off
  std::vector<std::string> allowed_hosts;
  Duration sample_interval;

  static SettingList declared_settings();
  // Empty without `listen`. Throws ConfigError, also if this build has no HTTP server.
  static std::optional<ListenSettings> take(Options& options, bool has_server);
};

// What the latest reading of a block's list of tenants gave.
struct TenantListing {
  std::string block;
  std::size_t tenants = 0;
  std::string problem;
};

struct ConfigHealth {
  std::string reload_error;  // why the last reload changed nothing; empty if it succeeded
  std::vector<TenantListing> listings;
};

// Serves until it is destroyed.
class Listener {
 public:
  virtual ~Listener() = default;

  // Shows these pipelines from now on. Those that are new must not be running yet.
  virtual void watch(const std::vector<MonitoredPipeline>& pipelines, const ConfigHealth& config) = 0;
};

// The two functions below are in server/, or in no_server/ for a build that leaves the HTTP server out.

bool has_server();

// Throws ConfigError if the address cannot be bound. The pipelines must not be running yet.
std::unique_ptr<Listener> listen(const ListenSettings& settings,
                                 const std::vector<MonitoredPipeline>& pipelines, const ConfigHealth& config,
                                 Duration stall_timeout);

}  // namespace outferry::admin

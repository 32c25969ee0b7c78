#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/time.hpp"

namespace outferry::tracing {

// Decides which traces get spans, as the OpenTelemetry samplers of these names do.
struct Sampler {
  bool follows_parent = true;
  double ratio = 1;
};

// What the OTEL_* variables say.
struct Settings {
  std::string url;
  bool as_json = false;
  std::map<std::string, std::string> headers;  // may hold secrets
  Duration timeout = std::chrono::seconds(10);
  std::string ca_file;
  std::string cert_file;
  std::string key_file;

  std::map<std::string, std::string> resource;
  Sampler sampler;
  Duration delay = std::chrono::seconds(5);
  std::size_t max_queued = 2048;
  std::size_t max_batch = 512;

  // Empty unless the variables turn traces on. A value that cannot be used is logged and never stops the
  // relay, since a platform may set these variables for every process.
  static std::optional<Settings> from_environment();
};

}  // namespace outferry::tracing

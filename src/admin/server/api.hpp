#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "admin/server/http.hpp"
#include "admin/server/previews.hpp"
#include "admin/server/samplers.hpp"

namespace outferry::admin {

// Answers the requests that docs/api.md describes, apart from the console's files. Thread-safe.
class Api {
 public:
  Api(ListenSettings settings, const std::vector<MonitoredPipeline>& pipelines, const ConfigHealth& config,
      Duration stall_timeout);

  // Throws a Refusal, or an Error of the database.
  Response answer(const Request& request);

  const ListenSettings& settings() const { return settings_; }
  Previews& previews() const { return previews_; }

  // As Listener::watch(). One thread at a time may call this.
  void watch(const std::vector<MonitoredPipeline>& pipelines, const ConfigHealth& config);

 private:
  std::shared_ptr<const Samplers> samplers() const;

  const ListenSettings settings_;
  const Duration stall_timeout_;
  TaskPool sampling_{{{4, std::chrono::milliseconds(500)}}};
  mutable std::mutex mutex_;  // guards the next pointer
  std::shared_ptr<const Samplers> samplers_ = std::make_shared<Samplers>();
  mutable Previews previews_;
  std::atomic<int> database_calls_ = 0;
};

}  // namespace outferry::admin

#pragma once

#include <atomic>
#include <list>
#include <vector>

#include "admin/server/http.hpp"
#include "admin/server/previews.hpp"
#include "admin/server/sampler.hpp"

namespace outferry::admin {

// Answers the requests that docs/api.md describes, apart from the console's files. Thread-safe.
class Api {
 public:
  Api(ListenSettings settings, const std::vector<MonitoredPipeline>& pipelines, Duration stall_timeout);

  // Throws a Refusal, or an Error of the database.
  Response answer(const Request& request);

  const ListenSettings& settings() const { return settings_; }
  Previews& previews() const { return previews_; }

  // The sampler of the pipeline that the request names. A lone pipeline needs no name.
  const Sampler& chosen(const Request& request) const;
  // The snapshot of the pipeline that the request names, or else those of all pipelines.
  std::vector<Snapshot> snapshots(const Request& request) const;

 private:
  const ListenSettings settings_;
  std::list<Sampler> samplers_;
  mutable Previews previews_;
  std::atomic<int> database_calls_ = 0;
};

}  // namespace outferry::admin

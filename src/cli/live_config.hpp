#pragma once

#include <memory>
#include <string>
#include "cli/pipeline_set.hpp"
#include "runtime/service.hpp"
#include "tracing/exporter.hpp"

namespace outferry::cli {

// A relay's pipelines, as its config file and its lists of tenants change.
class LiveConfig {
 public:
  // The arguments must outlive the object.
  LiveConfig(const Invocation& invocation, const RunSettings& first);

  const PipelineSet& set() const { return set_; }
  admin::ConfigHealth health() const { return {reload_error_, set_.listings()}; }
  void log_problems() const;

  // Reads the file again. A failure is logged, and changes nothing.
  void reload(Service& service);
  // Reads the lists of tenants that are due. Returns whether anything has changed.
  bool follow_tenants(Service& service);

 private:
  PipelineSet make_set(const RunSettings& settings) const;

  const Invocation& invocation_;
  const RunSettings& first_;
  std::shared_ptr<tracing::Exporter> exporter_ = tracing::Exporter::from_environment();
  PipelineSet set_;
  std::string reload_error_;
  bool is_behind_ = false;  // the set has changes that the service has yet to take
};

}  // namespace outferry::cli

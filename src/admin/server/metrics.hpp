#pragma once

#include <string>
#include <vector>

#include "admin/listen.hpp"
#include "admin/server/samplers.hpp"

namespace outferry::admin {

// In Prometheus's text format.
std::string render_metrics(const std::vector<Snapshot>& pipelines, const ConfigHealth& config,
                           const FormerTenants& former);

}  // namespace outferry::admin

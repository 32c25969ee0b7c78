#pragma once

#include <string>
#include <vector>

#include "admin/server/sampler.hpp"

namespace outferry::admin {

// In Prometheus's text format.
std::string render_metrics(const std::vector<Snapshot>& pipelines, std::string_view reload_error);

}  // namespace outferry::admin

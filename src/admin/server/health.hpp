#pragma once

#include <string>

#include "admin/server/sampler.hpp"

namespace outferry::admin {

// A pipeline's state as the health checks report it.
struct Health {
  const char* state;
  bool is_ready;
  std::string problem;  // empty if ready
};

Health judge(const Snapshot& pipeline);

}  // namespace outferry::admin

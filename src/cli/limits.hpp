#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "config/pipeline.hpp"

namespace outferry::cli {

// Raises the soft limit on open files to the hard one. The usual 1,024 serves only about a hundred pipelines.
void raise_descriptor_limit();

struct Demand {
  SharedPipelines pipelines;
  std::vector<std::vector<ConnectionLimit>>
      connection_limits;  // for each pipeline, as its database gave them
  bool listens = false;
  std::optional<std::size_t> total_window_bytes;
  std::size_t max_awake = 0;
};

// A warning for each limit of this process, its container or its databases that the pipelines could exceed.
std::vector<std::string> check_limits(const Demand& demand);

}  // namespace outferry::cli

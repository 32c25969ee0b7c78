#include "cli/descriptor_limit.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

namespace outferry::cli {
namespace {

// What a pipeline with one shard and one connection to its broker takes at most, when --listen samples it.
constexpr std::size_t descriptors_per_pipeline = 20;

rlimit descriptor_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

void raise_descriptor_limit() {
  rlimit limit = descriptor_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<std::string> check_descriptor_limit(std::size_t pipelines) {
  const auto limit = descriptor_limit().rlim_max;
  const auto need = pipelines * descriptors_per_pipeline;
  if (need <= limit) return {};
  return {
      fmt::format("{} pipelines may need {} open files, and the hard limit is {}; raise it, as with "
                  "systemd's LimitNOFILE",
                  pipelines, need, limit)};
}

}  // namespace outferry::cli

#pragma once

#include <vector>

#include "admin/listen.hpp"
#include "cli/command.hpp"
#include "config/pipeline.hpp"

namespace outferry::cli {

// All that `run` and `check` are told, by the environment, the config file and flags, in rising priority.
struct RunSettings {
  std::vector<Pipeline> pipelines;
  bool once = false;
  Duration stall_timeout{};
  std::optional<admin::ListenSettings> listen;

  static SettingList declared_settings();
  static RunSettings read(const Invocation& invocation);
};

}  // namespace outferry::cli

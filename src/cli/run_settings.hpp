#pragma once

#include <vector>

#include "admin/listen.hpp"
#include "cli/command.hpp"
#include "cli/tenant_list.hpp"
#include "config/pipeline.hpp"
#include "support/log.hpp"

namespace outferry::cli {

// One [[pipeline]] of the file, or the flags of a run without a file.
struct PipelineBlock {
  std::string name;
  Options options;  // whatever a pipeline has yet to take
  std::optional<TenantList> tenants;
};

// All that `run` and `check` are told, by the environment, the config file and flags, in rising priority.
struct RunSettings {
  std::vector<PipelineBlock> blocks;
  FileSettings files;
  bool once = false;
  Duration stall_timeout{};
  std::optional<std::size_t> total_window_bytes;
  std::size_t max_awake = 0;
  std::optional<admin::ListenSettings> listen;

  bool has_file = false;
  log::Level log_level = log::Level::info;
  std::string fingerprint;  // of the process's settings that a reload cannot change

  static SettingList declared_settings();
  // Also sets up the log, before it reads the pipelines.
  static RunSettings read(const Invocation& invocation);
  // Like read(), but changes nothing.
  static RunSettings reread(const Invocation& invocation);
};

}  // namespace outferry::cli

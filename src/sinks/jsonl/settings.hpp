#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"
#include "support/options.hpp"
#include "support/setting.hpp"

namespace outferry::jsonl {

struct Settings {
  std::optional<std::string> path;  // absent for standard output
  Duration timeout;                 // how long a pipe may stay full

  // Whether standard output is a file that had a name at the start. A file that never had one is read by its
  // descriptor.
  bool is_redirected_to_named_file = false;

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options options);
  std::string describe() const { return path ? "file:" + *path : "stdout:"; }
};

}  // namespace outferry::jsonl

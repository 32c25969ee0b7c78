#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/setting.hpp"

namespace outferry::history {

// Where pruned events go.
struct Archive {
  static constexpr std::string_view table = "table";

  std::string place;  // empty for nowhere, `table` for outferry's archive table, or else an absolute path

  // Takes a setting that is "none", "table" or a path.
  static std::optional<Archive> take(Options& options, std::string_view name);
  // The setting that names an archive to write to, whose path must be a folder's.
  static Setting target_setting(std::string help) {
    return {"archive", "FOLDER|table|none", std::move(help)};
  }
  static std::optional<Archive> take_target(Options& options);

  bool is_none() const { return place.empty(); }
  bool is_table() const { return place == table; }
  bool is_path() const { return !is_none() && !is_table(); }
  std::string describe() const { return is_table() ? "the archive table" : place; }

  // Creates the folder if it is missing. Throws ConfigError unless it can be written to.
  void prepare() const;

  bool operator==(const Archive&) const = default;
};

}  // namespace outferry::history

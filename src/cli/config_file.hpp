#pragma once

#include <string>
#include <vector>

#include "cli/file_secrets.hpp"
#include "support/options.hpp"

namespace outferry::cli {

// A TOML file as flat settings, each of which knows its line. A nested table becomes a dotted name.
struct ConfigFile {
  Options top_level;  // the process's settings, and defaults for every pipeline
  Options databases;  // URLs by name
  std::vector<Options> pipelines;
  FileSettings file_settings;  // a URL of `databases` is listed as `db`

  // Replaces a name in `db` by its URL, or supplies the URL of the only database.
  void resolve_database(Options& pipeline) const;
};

ConfigFile read_config_file(const std::string& path);

}  // namespace outferry::cli

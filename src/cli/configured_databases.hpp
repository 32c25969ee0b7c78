#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "cli/command.hpp"
#include "config/pipeline.hpp"

namespace outferry::cli {

inline const Setting all_databases_flag{"config", "FILE",
                                        "In place of --db: every database and tenant of this file"};
inline const Setting one_database_flag{"config", "FILE", "In place of --db: the only database of this file"};

// The database of --db, or else the only one that the config file names.
std::shared_ptr<const Database> take_one_database(const Invocation& invocation, Options& options);

// The databases that a config file names, for a command that works on all of them.
class ConfiguredDatabases {
 public:
  struct Target {
    std::shared_ptr<const Database> database;
    SharedPipelines pipelines;  // have only a name, a database and a tenant
    std::string error;          // set by for_each()
  };

  // Empty if the command is to work on the one database of --db.
  static std::optional<ConfiguredDatabases> take(const Invocation& invocation);

  const std::vector<Target>& targets() const { return targets_; }
  // Calls the function with each target's index, several at a time, and keeps each failure with its target.
  void for_each(const std::function<void(std::size_t)>& work);
  // Logs each failure and each problem with a list of tenants, and throws if there is any.
  void require_success() const;

 private:
  std::vector<Target> targets_;
  std::vector<std::string> listing_problems_;
};

}  // namespace outferry::cli

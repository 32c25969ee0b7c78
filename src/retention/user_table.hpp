#pragma once

#include <string>

#include "sources/pruning.hpp"
#include "store/store.hpp"

// Retention on a user's own table, which removes only rows that are marked as published.
namespace outferry::retention {

// A user's table, as one pipeline reads it.
struct UserTable {
  const std::string& name;
  const std::string& pipeline;
  Source& source;
};

// Throws ConfigError if the table cannot be given this retention.
void check_settings(const UserTable& table, const RetentionSettings& settings);

// Throws ConfigError unless the archive is none.
void refuse_archive_of_user_table(const history::Archive& archive);

// Sets the request's fence and pipeline. Throws ConfigError if the table cannot be pruned, or if another
// pipeline may still need its rows.
Pruning& prepare_pruning(const UserTable& table, Store& store, PruneRequest& request);

}  // namespace outferry::retention

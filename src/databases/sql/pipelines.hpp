#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "databases/database.hpp"

// The pipelines that a database knows.
namespace outferry::sql {

enum class Start : std::uint8_t { oldest, now };

// Throws ConfigError if the pipeline has read another outbox, or another pipeline owns this one.
void require_same_outbox(Connection& connection, const std::string& name, const Source& source);

// Creates the pipeline and its leases unless they exist, and stores how it reads the outbox.
void register_pipeline(Connection& connection, const std::string& name, const Source& source, Start start,
                       std::int64_t shards = 1);

// Begins a transaction that makes old events needed again. It waits for a batch that is being pruned, and
// makes every pruner look again before its next.
void interrupt_pruning(Connection& connection);

struct StoredPipeline {
  std::string name;
  bool paused;
  std::unique_ptr<Source> source;  // null if the stored settings are damaged, or not known to this release
  std::string defect;              // why, with the fix
  // The user's table that it reads: "" for the managed table, and absent if the settings do not even say
  // that.
  std::optional<std::string> table;
};

// Every pipeline, broken ones too.
std::vector<StoredPipeline> inspect_pipelines(const Database& database, Connection& connection);

// These throw ConfigError, naming the pipelines that exist, if this one does not.
void require_pipeline(Connection& connection, const std::string& name);
void set_paused(Connection& connection, const std::string& name, bool paused);
// Throws Error while a relay leads it or, unless forced, while it has parked events.
void remove_pipeline(const Database& database, Connection& connection, const std::string& name, bool force);

Timestamp server_time(Connection& connection);

// A random name that `init` gave this outbox.
std::string outbox_id(Connection& connection);

}  // namespace outferry::sql

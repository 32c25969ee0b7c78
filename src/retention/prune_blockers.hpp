#pragma once

#include "databases/database.hpp"
#include "sources/pruning.hpp"

namespace outferry::retention {

// Sets the request's fence, and its blockers to all that needs events of the managed table now. Those needs
// only shrink while the fence holds.
void add_blockers(PruneRequest& request, Session& session);

// Throws ConfigError if the database cannot prune its managed table.
Pruning& require_pruning(const Database& database, Source& managed_table);

}  // namespace outferry::retention

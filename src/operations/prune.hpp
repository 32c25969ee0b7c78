#pragma once

#include <optional>
#include <string>

#include "databases/database.hpp"

// Pruning at an operator's request. Both functions repeat a pass that had to yield, until the work is done.
namespace outferry::operations {

// If a pipeline asks for an archive, the operator must have chosen one, even if that is none. Does nothing,
// and returns nothing, if no pipeline reads the managed table yet.
std::optional<PruneReport> prune_managed_table(const Database& database, Session& session,
                                               PruneRequest request, bool is_archive_chosen);

// The table's pipeline says what a published row is, so some pipeline must read the table.
PruneReport prune_user_table(Session& session, const std::string& table, PruneRequest request);

}  // namespace outferry::operations

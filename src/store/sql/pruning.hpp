#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sources/pruning.hpp"
#include "sql/connection.hpp"

// Pruning synchronizes with all that needs old events through the one row of {pruning}. See PruneFence.
namespace outferry::sql {

PruneFence read_prune_fence(Connection& connection);

// The first step of a transaction that removes events. If it returns true, the fence is not stale, and
// nothing can begin to need old events before this transaction commits.
bool hold_prune_fence(Connection& connection, const PruneFence& fence);

// The first step of a transaction that makes old events needed again. Waits for a batch that is being pruned,
// and makes every fence stale.
void interrupt_pruning(Connection& connection);

// Archivers take turns, which spares the archive duplicates. Safety does not depend on it.
bool try_take_archiving_turn(Connection& connection, Duration length);
void end_archiving_turn(Connection& connection);

// Selects the seq of each parked event that was too large to read. Its row must not be pruned, because only
// the managed table has its payload.
Statement select_oversize_seqs();
// The pipeline that has parked each oversize event in a range, by seq.
std::map<std::int64_t, std::string> find_oversize(Connection& connection, std::int64_t first_seq,
                                                  std::int64_t last_seq);

}  // namespace outferry::sql

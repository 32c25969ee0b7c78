#pragma once

#include "sources/pruning.hpp"
#include "sources/table/outbox_table.hpp"

// The methods of Pruning for a user's table. Only rows that are marked as published are removed.
namespace outferry::table {

std::optional<std::string> find_pruning_obstacle(const OutboxTable& table);

// A pass follows the table's key, so it meets the oldest rows first only if the key rises with each insert.
inline bool is_keyed_by_age(const OutboxTable& table) { return table.layout().row_key.front().is_sequence; }

PruneReport prune_table(sql::Connection& connection, const OutboxTable& table, const PruneRequest& request);

}  // namespace outferry::table

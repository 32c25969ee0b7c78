#pragma once

#include <cstdint>
#include <functional>

#include "sql/connection.hpp"

// An operator's command can concern a million parked rows. One statement for all of them would keep SQLite's
// write lock from the application for seconds, so commands write a range of rows at a time.
namespace outferry::sql {

enum class Direction : std::uint8_t { oldest_first, newest_first };

// Covers the rows of `{parked} p` that meet `chosen` with short ranges. Each range is a condition on
// pipeline, shard and ordinal, and may have other rows too.
void for_each_parked_range(Connection& connection, const Statement& chosen, Direction direction,
                           const std::function<void(const Statement& range)>& use);

// Deletes the parked rows and the intents of the shards that `shards` picks, as long as `may_go_on` holds.
// The newest go first, so that no held row becomes the first of its key.
void delete_parked(Connection& connection, const Statement& shards, const Statement& may_go_on = "1 = 1");

}  // namespace outferry::sql

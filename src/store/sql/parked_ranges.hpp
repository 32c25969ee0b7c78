#pragma once

#include "sql/connection.hpp"

namespace outferry::sql {

// Deletes the parked rows and the intents of the shards that `shards` picks, as long as `may_go_on` holds.
// One statement for a million rows would keep SQLite's write lock from the application for seconds, so a
// range of rows goes at a time. The newest go first, so that no held row becomes the first of its key.
void delete_parked(Connection& connection, const Statement& shards, const Statement& may_go_on = "1 = 1");

}  // namespace outferry::sql

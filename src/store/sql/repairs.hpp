#pragma once

#include "sql/connection.hpp"

namespace outferry::sql {

// Gives these parked rows the payloads of their waiting repairs. The ledger calls it in the transaction that
// deletes the rows' retry intents.
void apply_repairs(Connection& connection, const Statement& rows);

// Whether an operator has replaced the payload of this parked row.
bool was_repaired(Connection& connection, const Statement& row);

}  // namespace outferry::sql

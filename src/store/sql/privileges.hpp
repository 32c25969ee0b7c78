#pragma once

#include <span>
#include <string_view>

#include "sql/connection.hpp"

// What a relay's role must be allowed to do to the store's tables.
namespace outferry::sql {

struct TablePrivileges {
  std::string_view table;       // without its prefix
  std::string_view privileges;  // as a GRANT lists them
};

std::span<const TablePrivileges> store_privileges();

// Makes each kind of write that the ledger makes, to no row. Throws as the real write would.
void require_ledger_privileges(Connection& connection);

}  // namespace outferry::sql

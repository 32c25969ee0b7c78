#pragma once

#include <optional>
#include <string_view>

#include "sql/statement.hpp"

// A row policy makes a statement skip rows silently, which a relay would take for their absence.
//
// A session of a role that no table's policies bind runs with row_security = off, so the server refuses a
// statement that a later policy would affect. That setting refuses even USING (true), so any other session
// follows each statement with the query of find_hiding_policy(), in the same transaction, while its locks
// keep the policies as they are.
namespace outferry::postgres {

inline constexpr const char* is_bound_by_policies =
    "EXISTS (SELECT FROM pg_class WHERE relrowsecurity AND row_security_active(oid))";

// Selects the first table whose policies could hide rows from the statement, and the command that they
// restrict. Empty if the statement names no table with its schema, as it does all but the catalog's.
std::optional<sql::Statement> find_hiding_policy(std::string_view statement);

// Whether this routine of the server raises its errors because of row policies. They share their SQLSTATE
// with a missing GRANT.
inline bool is_policy_routine(std::string_view name) {
  return name == "check_enable_rls" || name == "ExecWithCheckOptions";
}

// Throws the ConfigError that names the fix.
[[noreturn]] void refuse_hiding_policy(std::string_view table, std::string_view command,
                                       std::string_view role);

}  // namespace outferry::postgres

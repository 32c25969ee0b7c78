#pragma once

#include <memory>

#include "databases/sql/sql_database.hpp"

namespace outferry::sql {

// Each migration and addition is applied in a transaction of its own. One that cannot get a lock at once
// gives way to the application and is tried again, for five minutes. The database must outlive the result.
std::unique_ptr<Schema> make_schema(const SqlDatabase& database);

// See Session::require_current_schema().
void require_current_schema(const SqlDatabase& database, Connection& connection);

}  // namespace outferry::sql

#pragma once

#include <memory>

#include "databases/inbox.hpp"
#include "sql/connection.hpp"

namespace outferry::sql {

// The connection must outlive the result.
std::unique_ptr<Inbox> make_inbox(Connection& connection);

}  // namespace outferry::sql

#pragma once

#include "sources/search.hpp"
#include "sources/table/outbox_table.hpp"

namespace outferry::table {

// EventSearch::search() for a user's table.
SearchPage search_table(sql::Connection& connection, const OutboxTable& table, const EventQuery& query);

}  // namespace outferry::table

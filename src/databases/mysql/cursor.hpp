#pragma once

#include <memory>

#include "databases/mysql/address.hpp"
#include "sources/source.hpp"
#include "sql/connection.hpp"

namespace outferry::mysql {

// Reads outferry_events by commit_order. A position is the last such number that is done.
std::unique_ptr<Source> open_cursor_source(sql::Connection& connection, const Address& address);

}  // namespace outferry::mysql

#pragma once

#include <memory>
#include <string>

#include "sources/source.hpp"
#include "sql/connection.hpp"

namespace outferry::sqlite {

// Reads outferry_events by `seq`. SQLite has one writer at a time, so that is commit order, and a
// position is just the last `seq` that is done.
std::unique_ptr<Source> open_cursor_source(sql::Connection& connection, std::string path);

}  // namespace outferry::sqlite

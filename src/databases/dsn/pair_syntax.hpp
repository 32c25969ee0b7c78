#pragma once

#include <string_view>

#include "databases/dsn/connection_string.hpp"

namespace outferry::dsn {

// Splits libpq's keywords or an ADO.NET string, whichever the text is. Throws ConfigError.
ConnectionString split_pairs(std::string_view text);

}  // namespace outferry::dsn

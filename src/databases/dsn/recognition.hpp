#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "databases/dsn/dialect.hpp"

namespace outferry::dsn {

struct Recognized {
  std::size_t dialect;  // an index into those that were offered
  ConnectionString connection_string;
  std::vector<std::string> notes;
};

// Finds the syntax of an address and the database that it is for, and splits it. Blanks and quotes around the
// text are dropped. Throws ConfigError.
Recognized recognize(std::string_view text, std::span<const Dialect* const> dialects);

}  // namespace outferry::dsn

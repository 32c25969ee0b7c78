#pragma once

#include <string>
#include <vector>

#include "databases/dsn/connection_string.hpp"

namespace outferry::sqlite {

// The file that a connection string names. Where tools read one string differently, the files that exist
// decide. Throws ConfigError.
struct Address {
  explicit Address(const dsn::ConnectionString& given);

  std::string path;
  std::vector<std::string> notes;
};

}  // namespace outferry::sqlite

#pragma once

#include <string_view>

#include "databases/postgres/common/keywords.hpp"

namespace outferry::postgres {

// Whether ~/.postgresql has this file, which libpq uses when it is told no other.
bool has_default_file(std::string_view name);

// Makes libpq trust the system's authorities if `sslrootcert` is "system", or if it is to verify and has no
// other authority. Anyone can get a certificate from those, so the server's name is then verified too.
void fall_back_to_system_authorities(Keywords& keywords);

}  // namespace outferry::postgres

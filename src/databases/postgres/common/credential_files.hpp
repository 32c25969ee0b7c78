#pragma once

#include "databases/postgres/common/keywords.hpp"

namespace outferry::postgres {

// Throws ConfigError if libpq is told to read a certificate, key, CRL or password file that is too large or
// is no regular file, be it by the keywords, a service file or the environment.
void check_credential_files(const Keywords& keywords);

}  // namespace outferry::postgres

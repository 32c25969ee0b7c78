#pragma once

#include "databases/dsn/dialect.hpp"

namespace outferry::mysql {

// outferry's own parameters, and those of the mysql client, both JDBC drivers, MySqlConnector, Prisma, Rails,
// SQLAlchemy's drivers and Go's driver.
const dsn::Dialect& url_dialect();

}  // namespace outferry::mysql

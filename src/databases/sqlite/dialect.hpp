#pragma once

#include "databases/dsn/dialect.hpp"

namespace outferry::sqlite {

// The parameters of SQLite's own URIs, Microsoft.Data.Sqlite, System.Data.SQLite, the JDBC driver, Prisma,
// Rails, SQLAlchemy and Go's drivers. The only target is `path`.
const dsn::Dialect& url_dialect();

}  // namespace outferry::sqlite

#pragma once

#include <libpq-fe.h>

#include <string>
#include <string_view>

#include "databases/postgres/common/keywords.hpp"
#include "support/handle.hpp"

namespace outferry::postgres {

using PgConnection = Handle<PGconn, PQfinish>;

// libpq's connection keywords: the user's, with our defaults for those left out.
class Address {
 public:
  explicit Address(std::string_view url);

  const std::string& describe() const { return description_; }

  // Connects, blocking for at most connect_timeout on each host. Throws as Database::connect() does.
  PgConnection connect(const Keywords& overrides = {}) const;

 private:
  Keywords keywords_;
  std::string description_;
  bool chose_verification_ = false;
};

// libpq's last error for the connection, on one line.
std::string last_error(const PGconn* connection);

}  // namespace outferry::postgres

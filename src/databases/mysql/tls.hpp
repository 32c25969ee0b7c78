#pragma once

#include <mysql.h>

#include <string>
#include <vector>

#include "databases/dsn/tls_mode.hpp"

namespace outferry::mysql {

// How connections to a server use TLS.
class Tls {
 public:
  Tls() = default;
  // Throws ConfigError. Adds to `notes` what the user may not expect.
  Tls(const dsn::Parameters& parameters, bool is_remote, std::vector<std::string>& notes);

  bool is_required() const { return mode_ >= dsn::TlsMode::require; }

  // Sets a connection's options. The thread must then log in with that connection before any other.
  void configure(MYSQL* connection) const;

 private:
  dsn::TlsMode mode_ = dsn::TlsMode::disable;
  std::string ca_file_;  // empty for the system's authorities
  std::string cert_file_;
  std::string key_file_;
  std::string versions_;
};

}  // namespace outferry::mysql

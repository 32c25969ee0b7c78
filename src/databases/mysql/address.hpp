#pragma once

#include <mysql.h>

#include <string>
#include <string_view>

#include "network/tls_files.hpp"
#include "network/url.hpp"
#include "support/handle.hpp"

namespace outferry::mysql {

using MysqlConnection = Handle<MYSQL, mysql_close>;

// A validated mysql:// URL.
class Address {
 public:
  explicit Address(std::string_view url);

  std::string describe() const { return url_.describe() + (socket_.empty() ? "" : "?socket=" + socket_); }
  const std::vector<HostPort>& hosts() const { return url_.hosts; }

  // Connects, blocking for a few seconds at most. Throws as Database::connect() does.
  MysqlConnection connect(const HostPort& host) const;

 private:
  void configure(MYSQL* connection) const;
  [[noreturn]] void fail(MYSQL* connection) const;

  Url url_;
  std::string socket_;
  bool uses_tls_;
  TlsFiles tls_;
};

}  // namespace outferry::mysql

#pragma once

#include <mysql.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "databases/dsn/connection_string.hpp"
#include "databases/mysql/tls.hpp"
#include "network/url.hpp"
#include "support/handle.hpp"

namespace outferry::mysql {

using MysqlConnection = Handle<MYSQL, mysql_close>;

// A validated address of one server or several.
class Address {
 public:
  explicit Address(const dsn::ConnectionString& given);

  std::string describe() const { return url_.describe() + (socket_.empty() ? "" : "?socket=" + socket_); }
  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<HostPort>& hosts() const { return url_.hosts; }

  // Connects, blocking for a few seconds at most. Throws as Database::connect() does.
  MysqlConnection connect(const HostPort& host) const;

 private:
  void configure(MYSQL* connection) const;
  [[noreturn]] void fail(MYSQL* connection) const;

  std::function<dsn::ConnectionString()> reread_;
  Url url_;
  std::string socket_;
  bool uses_iam_ = false;
  std::string aws_region_;
  Tls tls_;
  std::vector<std::string> notes_;
};

}  // namespace outferry::mysql

#pragma once

#include <openssl/ssl.h>

#include <cstddef>
#include <span>
#include <string_view>

#include "sinks/redis/settings.hpp"
#include "support/handle.hpp"

namespace outferry::redis {

// Bytes over a non-blocking socket that the caller owns, with TLS if the settings ask for it. hiredis's own
// TLS is missing from many packages of it, and does not check the server's name.
//
// Calls return zero when they would block. They throw Error when the connection is lost, and ConfigError
// when either side refuses the other's certificate.
class Transport {
 public:
  Transport(int socket, const Settings& settings);

  std::size_t read(std::span<char> buffer);
  // After a result of zero, the next call must begin with the same bytes.
  std::size_t write(std::string_view bytes);
  // False while TLS must hear from the server before it can write.
  bool can_write() const;

 private:
  void start_tls(const TlsFiles& files, const std::string& host);
  std::size_t check_socket(ssize_t result) const;
  std::size_t check_tls(int result) const;

  int socket_;
  Handle<SSL, SSL_free> tls_;
};

}  // namespace outferry::redis

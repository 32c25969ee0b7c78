#pragma once

#include <openssl/ssl.h>
#include <poll.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/time.hpp"
#include "network/tls_files.hpp"
#include "network/url.hpp"
#include "support/background.hpp"
#include "support/descriptor.hpp"
#include "support/handle.hpp"

namespace outferry {

// A TCP connection, with TLS if asked, for the client libraries that only encode and decode a protocol. No
// call blocks. Calls throw Error when the connection fails, and ConfigError when either side refuses the
// other's certificate.
class Stream {
 public:
  // The most that a TLS record holds. A smaller buffer could leave one half read, where poll() cannot see it.
  static constexpr std::size_t read_bytes = 16 << 10;

  // Starts to connect. `protocol` is the name to offer by ALPN, if any.
  Stream(const HostPort& server, Duration connect_timeout, std::optional<TlsFiles> tls,
         std::string protocol = {});

  // False until the TCP connection is made. read() and write() may be called only after that.
  bool is_connected();

  // Each returns zero when it would block. After a write of zero, the next must begin with the same bytes.
  std::size_t read(std::span<char> buffer);
  std::size_t write(std::string_view bytes);

  // What to wait for before the next calls.
  pollfd watch(bool has_output) const;

 private:
  void start_tls(const TlsFiles& files);
  std::size_t check_socket(ssize_t result) const;
  std::size_t check_tls(int result) const;

  std::string host_;
  std::optional<TlsFiles> tls_files_;
  std::string protocol_;
  std::optional<Background<Descriptor>> dialing_;
  Descriptor socket_;
  Handle<SSL, SSL_free> tls_;
};

}  // namespace outferry

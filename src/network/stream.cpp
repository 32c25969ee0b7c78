#include "network/stream.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>

#include "network/dial.hpp"
#include "network/tls_context.hpp"
#include "network/tls_refusal.hpp"
#include "support/error.hpp"

namespace outferry {
namespace {

int at_most_int(std::size_t size) { return static_cast<int>(std::min<std::size_t>(size, INT_MAX)); }

}  // namespace

Stream::Stream(const HostPort& server, Duration connect_timeout, std::optional<TlsFiles> tls,
               std::string protocol)
    : host_(server.host), tls_files_(std::move(tls)), protocol_(std::move(protocol)) {
  dialing_.emplace([server, connect_timeout] { return dial(server, connect_timeout); });
}

bool Stream::is_connected() {
  if (!dialing_) return true;
  if (!dialing_->finished().is_raised()) return false;
  socket_ = dialing_->take();
  dialing_.reset();
  if (tls_files_) start_tls(*tls_files_);
  return true;
}

// The files are read for each connection, so a renewed certificate needs no restart.
void Stream::start_tls(const TlsFiles& files) {
  ERR_clear_error();
  const Handle<SSL_CTX, SSL_CTX_free> owner(SSL_CTX_new(TLS_client_method()));
  auto* context = owner.get();
  if (context == nullptr) throw Error("cannot start TLS: {}", tls_error());
  configure_tls(context, files);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

  tls_.reset(SSL_new(context));
  auto* tls = tls_.get();
  const bool is_ready =
      tls != nullptr && SSL_set_fd(tls, socket_.get()) == 1 &&
      (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host_.c_str()) == 1 ||
       (SSL_set1_host(tls, host_.c_str()) == 1 && SSL_set_tlsext_host_name(tls, host_.c_str()) == 1));
  if (!is_ready) throw Error("cannot start TLS: {}", tls_error());
  if (!protocol_.empty()) {
    const auto offer = static_cast<char>(protocol_.size()) + protocol_;
    SSL_set_alpn_protos(tls, reinterpret_cast<const unsigned char*>(offer.data()),
                        static_cast<unsigned>(offer.size()));
  }
  SSL_set_connect_state(tls);
}

std::size_t Stream::read(std::span<char> buffer) {
  if (!tls_) return check_socket(recv(socket_.get(), buffer.data(), buffer.size(), 0));
  ERR_clear_error();
  return check_tls(SSL_read(tls_.get(), buffer.data(), at_most_int(buffer.size())));
}

std::size_t Stream::write(std::string_view bytes) {
  if (!tls_) return check_socket(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  ERR_clear_error();
  return check_tls(SSL_write(tls_.get(), bytes.data(), at_most_int(bytes.size())));
}

pollfd Stream::watch(bool has_output) const {
  if (dialing_) return {dialing_->finished().descriptor(), POLLIN, 0};
  // During its handshake, TLS may have to hear from the server before it can write.
  const bool can_write = !tls_ || SSL_in_init(tls_.get()) == 0 || !SSL_want_read(tls_.get());
  return {socket_.get(), static_cast<short>(has_output && can_write ? POLLIN | POLLOUT : POLLIN), 0};
}

std::size_t Stream::check_socket(ssize_t result) const {
  if (result > 0) return result;
  if (result == 0) throw Error("the server closed the connection");
  if (errno == EAGAIN || errno == EINTR) return 0;
  throw Error("the connection was lost: {}", std::generic_category().message(errno));
}

std::size_t Stream::check_tls(int result) const {
  if (result > 0) return result;
  const int kind = SSL_get_error(tls_.get(), result);
  if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) return 0;
  if (kind != SSL_ERROR_SSL) throw Error("the server closed the TLS connection");
  if (const auto verdict = SSL_get_verify_result(tls_.get()); verdict != X509_V_OK) {
    throw ConfigError("the server's certificate is refused ({}); check the host name and ca_file",
                      X509_verify_cert_error_string(verdict));
  }
  if (tls_refusal_of(ERR_peek_error()) == TlsRefusal::by_server) {
    throw ConfigError("the server wants a client certificate that it trusts ({}); set cert_file and key_file",
                      tls_error());
  }
  throw Error("TLS failed: {}", tls_error());
}

}  // namespace outferry

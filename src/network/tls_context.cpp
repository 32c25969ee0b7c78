#include "network/tls_context.hpp"

#include <openssl/err.h>

#include "support/error.hpp"

namespace outferry {

void configure_tls(SSL_CTX* context, const TlsFiles& files) {
  ERR_clear_error();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // Without this callback, an encrypted key would make OpenSSL prompt on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if ((files.ca_file.empty() ? SSL_CTX_set_default_verify_paths(context)
                             : SSL_CTX_load_verify_locations(context, files.ca_file.c_str(), nullptr)) != 1) {
    throw ConfigError("cannot load ca_file ({}); it must hold certificates in PEM", tls_error());
  }
  if (!files.cert_file.empty() &&
      (SSL_CTX_use_certificate_chain_file(context, files.cert_file.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context, files.key_file.c_str(), SSL_FILETYPE_PEM) != 1)) {
    throw ConfigError("cannot load cert_file and key_file ({}); they must be a pair, in unencrypted PEM",
                      tls_error());
  }
}

std::string tls_error() {
  const auto code = ERR_peek_error();
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : fmt::format("OpenSSL error {:#x}", code);
}

}  // namespace outferry

#pragma once

#include <openssl/ssl.h>

#include <string>

#include "network/tls_files.hpp"

// For the sinks whose client library leaves TLS to us.
namespace outferry {

// Makes the context require TLS 1.2 and a certificate from the given authorities, and gives it our own
// certificate. The caller must still have the server's name checked. Throws ConfigError for an unusable file.
void configure_tls(SSL_CTX* context, const TlsFiles& files);

// OpenSSL's oldest error on this thread.
std::string tls_error();

}  // namespace outferry

#include "network/tls_refusal.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

namespace outferry {
namespace {

constexpr int refusal_reasons[] = {
    SSL_R_CERTIFICATE_VERIFY_FAILED,         SSL_R_SSLV3_ALERT_BAD_CERTIFICATE,
    SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED,   SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED,
    SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN,   SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE,
    SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE,  // TLS 1.2 has no other alert for a missing certificate
    SSL_R_TLSV1_ALERT_DECRYPT_ERROR,         SSL_R_TLSV1_ALERT_UNKNOWN_CA,
    SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED,
};

}  // namespace

TlsRefusal tls_refusal_of(unsigned long code) {
  const int reason = ERR_GET_REASON(code);
  if (ERR_GET_LIB(code) != ERR_LIB_SSL || std::ranges::count(refusal_reasons, reason) == 0)
    return TlsRefusal::none;
  return reason == SSL_R_CERTIFICATE_VERIFY_FAILED ? TlsRefusal::by_us : TlsRefusal::by_server;
}

TlsRefusal tls_refusal_in(std::string_view message) {
  for (const int reason : refusal_reasons) {
    const unsigned long code = ERR_PACK(ERR_LIB_SSL, 0, reason);
    const char* words = ERR_reason_error_string(code);
    if (message.find(fmt::format("error:{:08X}:", code)) != std::string_view::npos ||
        (words != nullptr && message.ends_with(words))) {
      return tls_refusal_of(code);
    }
  }
  return TlsRefusal::none;
}

}  // namespace outferry

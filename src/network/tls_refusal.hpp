#pragma once

#include <cstdint>
#include <string_view>

namespace outferry {

// Who refused a TLS handshake in a way that a person must fix. Any other failure, such as a link that is cut
// during the handshake, is `none` and is retried.
enum class TlsRefusal : std::uint8_t {
  none,
  by_us,      // the server's certificate is not trusted, or names another host
  by_server,  // the server wants a client certificate, or another one
};

// Classifies an error code of OpenSSL.
TlsRefusal tls_refusal_of(unsigned long code);

// Classifies the message of a library that passes on only OpenSSL's text. The text is matched by the code
// in it, as in "error:0A000086:...", or else by the linked OpenSSL's own words for a known code.
TlsRefusal tls_refusal_in(std::string_view message);

}  // namespace outferry

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "auth/renewing.hpp"
#include "network/http.hpp"

namespace outferry::auth {

// A bearer token. Its text is visible ASCII.
using Token = Expiring<std::string>;
using TokenSource = Renewing<std::string>;

// The content of a file that holds one secret, without a byte order mark or blanks around it.
std::string read_secret_file(const std::string& path);

// Checks a token's text. With no expiry given, a JSON Web Token's own counts.
Token make_token(std::string_view text, std::string origin, std::optional<Timestamp> expires_at = {});

// Makes a request that is answered as an OAuth 2 token endpoint answers.
Token request_token(HttpRequest request, std::string origin, const TlsFiles& tls = {});

// Base64 with the alphabet for URLs, and no padding.
std::string to_base64url(std::string_view bytes);

std::string hmac_sha256(std::string_view key, std::string_view text);

}  // namespace outferry::auth

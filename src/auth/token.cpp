#include "auth/token.hpp"

#include <openssl/hmac.h>

#include <algorithm>

#include "network/json_answer.hpp"
#include "support/encoding.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace outferry::auth {
namespace {

using std::chrono::seconds;

constexpr std::int64_t latest_second = 1LL << 37;  // keeps a time in microseconds from overflowing
// For an answer that does not say how long its token lasts.
constexpr seconds assumed_life{300};

// Azure's metadata services write numbers as strings.
std::optional<seconds> seconds_in(const Json& object, const char* name) {
  const auto number = parse_integer(text_member(object, name)).value_or(number_member(object, name));
  return number > 0 ? std::optional(seconds(std::min(number, latest_second))) : std::nullopt;
}

std::optional<Timestamp> expiry_of_jwt(std::string_view token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3) return std::nullopt;
  std::string claims(parts[1]);
  std::ranges::replace(claims, '-', '+');
  std::ranges::replace(claims, '_', '/');
  const auto expiry = seconds_in(parse_json(from_base64(claims).value_or("")), "exp");
  return expiry ? std::optional(Timestamp(*expiry)) : std::nullopt;
}

}  // namespace

std::string read_secret_file(const std::string& path) {
  const auto content = read_file(path, max_credential_file_bytes);
  return std::string(trim(without_byte_order_mark(content)));
}

Token make_token(std::string_view text, std::string origin, std::optional<Timestamp> expires_at) {
  if (text.empty() || !std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; }))
    throw Error("{} gave no token; a token is one word of visible ASCII", origin);
  return {std::string(text), std::move(origin), expires_at ? expires_at : expiry_of_jwt(text)};
}

Token request_token(HttpRequest request, std::string origin, const TlsFiles& tls) {
  const auto asked_at = wall_time();
  const auto response = [&] {
    try {
      return fetch(std::move(request), tls);
    } catch (const ConfigError& error) {
      throw ConfigError("cannot get a token from {}: {}", origin, error.what());
    } catch (const Error& error) {
      throw Error("cannot get a token from {}: {}", origin, error.what());
    }
  }();
  const auto answer = parse_json(response.body);
  if (response.status != 200) {
    // Only the error's code is shown, because its description may quote the request.
    const auto code = text_member(answer, "error");
    const bool is_standard = code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string_view::npos;
    const auto failure =
        fmt::format("cannot get a token from {}: HTTP {}{}{}", origin, response.status,
                    is_standard && !code.empty() ? " " : "", is_standard ? printable(code, 40) : "");
    if (response.status == 400 || response.status == 401 || response.status == 403)
      throw ConfigError("{}; check the identity, its secret and what it may ask for", failure);
    throw Error("{}", failure);
  }
  auto token = make_token(text_member(answer, "access_token"), std::move(origin));
  if (const auto life = seconds_in(answer, "expires_in")) {
    token.expires_at = asked_at + *life;
  } else if (const auto end = seconds_in(answer, "expires_on")) {
    token.expires_at = Timestamp(*end);
  }
  if (!token.expires_at) token.expires_at = asked_at + assumed_life;
  return token;
}

std::string to_base64url(std::string_view bytes) {
  auto text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  std::string mac(32, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(mac.data()), nullptr) == nullptr) {
    throw Error("OpenSSL cannot compute an HMAC");
  }
  return mac;
}

}  // namespace outferry::auth

#include "sinks/webhook/signer.hpp"

#include <openssl/core_names.h>

#include <algorithm>

#include "support/encoding.hpp"
#include "support/error.hpp"

namespace outferry::webhook {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* buffer_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL cannot compute HMAC-SHA256");
}

}  // namespace

std::optional<std::string> decode_secret(std::string_view secret) {
  constexpr std::string_view prefix = "whsec_";
  if (secret.starts_with(prefix)) secret.remove_prefix(prefix.size());
  const auto key = from_base64(secret);
  return key == "" ? std::nullopt : key;
}

Signer::Signer(std::span<const std::string> keys) {
  char digest[] = "SHA256";
  const OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                                   OSSL_PARAM_construct_end()};
  for (const auto& key : keys) {
    const Handle<EVP_MAC, EVP_MAC_free> hmac(EVP_MAC_fetch(nullptr, "HMAC", nullptr));
    require(hmac != nullptr);
    const auto& mac = macs_.emplace_back(EVP_MAC_CTX_new(hmac.get()));
    require(mac && EVP_MAC_init(mac.get(), bytes_of(key), key.size(), parameters) == 1);
  }
}

std::string Signer::sign(std::string_view id, std::string_view timestamp, std::string_view body) {
  const std::string_view content[] = {id, ".", timestamp, ".", body};
  std::string signatures;
  for (const auto& mac : macs_) {
    // Given no key, EVP_MAC_init() starts again with the key that it has.
    require(EVP_MAC_init(mac.get(), nullptr, 0, nullptr) == 1);
    for (const auto piece : content) require(EVP_MAC_update(mac.get(), bytes_of(piece), piece.size()) == 1);
    std::string digest(EVP_MAX_MD_SIZE, '\0');
    std::size_t size = 0;
    require(EVP_MAC_final(mac.get(), buffer_of(digest), &size, digest.size()) == 1);
    digest.resize(size);
    signatures += (signatures.empty() ? "v1," : " v1,") + to_base64(digest);
  }
  return signatures;
}

}  // namespace outferry::webhook

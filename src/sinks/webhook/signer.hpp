#pragma once

#include <openssl/evp.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/handle.hpp"

namespace outferry::webhook {

// The key in a secret, which is base64 after an optional "whsec_".
std::optional<std::string> decode_secret(std::string_view secret);

// Makes Standard Webhooks signatures.
class Signer {
 public:
  explicit Signer(std::span<const std::string> keys);

  bool has_keys() const { return !macs_.empty(); }
  // The value of webhook-signature, with one signature for each key.
  std::string sign(std::string_view id, std::string_view timestamp, std::string_view body);

 private:
  std::vector<Handle<EVP_MAC_CTX, EVP_MAC_CTX_free>> macs_;
};

}  // namespace outferry::webhook

#pragma once

#include <optional>
#include <string>
#include <string_view>

// Bytes as text, and back.
namespace outferry {

void append_base64(std::string& out, std::string_view bytes);
std::string to_base64(std::string_view bytes);
// Decodes base64, whose padding may be left out. Empty if the text is not base64.
std::optional<std::string> from_base64(std::string_view text);

// The hex digits are in lower case.
std::string to_hex(std::string_view bytes);
// Takes either case. Empty if the text is not whole pairs of hex digits.
std::optional<std::string> from_hex(std::string_view text);

// Writes every byte that is not plain as %XX.
std::string percent_encode(std::string_view bytes, bool (*is_plain)(unsigned char));

// Undoes each %XX. A % without two hex digits stays as it is.
std::string percent_decode(std::string_view text);

// 24 random hex digits, which cannot be guessed.
std::string random_token();

// The 32 bytes of the digest.
std::string sha256(std::string_view bytes);

}  // namespace outferry

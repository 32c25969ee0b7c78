#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace outferry {

// Reads a file that the user named. Throws ConfigError if it cannot be read or is too large.
std::string read_file(const std::string& path, std::size_t max_bytes);

// The text without the mark that some editors put at the start of a UTF-8 file.
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

// The limit of a file of certificates, keys or credentials. Libraries read them with no limit of their own.
inline constexpr std::size_t max_credential_file_bytes = 4 << 20;

// Why a library should not be given this file, as in "names a file that ...", if there is a reason.
std::optional<std::string> find_credential_file_defect(const std::string& path);

}  // namespace outferry

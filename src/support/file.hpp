#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace outferry {

// Reads a file that the user named. Throws ConfigError if it cannot be read or is too large.
std::string read_file(const std::string& path, std::size_t max_bytes);

// The limit of a file of certificates, keys or credentials. Libraries read them with no limit of their own.
inline constexpr std::size_t max_credential_file_bytes = 4 << 20;

// Why a library should not be given this file, as in "names a file that ...", if there is a reason.
std::optional<std::string> find_credential_file_defect(const std::string& path);

}  // namespace outferry

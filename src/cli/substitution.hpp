#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace outferry::cli {

// Replaces ${NAME}, ${NAME:-fallback} and ${file:PATH} in a config value. A final |url percent-encodes the
// replacement, and $${ stands for ${. Replacements are not searched again. A relative PATH starts at
// `folder`, and `origin` names the value in a ConfigError.
std::string substitute(std::string_view text, const std::filesystem::path& folder, std::string_view origin);

}  // namespace outferry::cli

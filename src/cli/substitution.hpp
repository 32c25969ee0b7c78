#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace outferry::cli {

struct Substituted {
  std::string text;
  bool has_file = false;
  bool has_stream = false;  // a pipe or a device, which gives its content only once
};

// Replaces ${NAME}, ${NAME:-fallback} and ${file:PATH} in a config value. A final |url percent-encodes the
// replacement, and $${ stands for ${. Replacements are not searched again. A relative PATH starts at
// `folder`, and `origin` names the value in a ConfigError.
Substituted substitute(std::string_view text, const std::filesystem::path& folder, std::string_view origin);

}  // namespace outferry::cli

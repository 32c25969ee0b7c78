#include "cli/substitution.hpp"

#include <cctype>
#include <cstdlib>

#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

constexpr std::size_t max_secret_bytes = 64 << 10;
constexpr std::size_t max_value_bytes = 1 << 20;

// Reads a secret from a file, without the byte order mark and the white space at the end that editors add.
std::string read_secret(const std::filesystem::path& path) {
  std::string content(without_byte_order_mark(read_file(path, max_secret_bytes)));
  content.erase(content.find_last_not_of(" \t\r\n") + 1);
  if (content.empty()) throw ConfigError("{} is empty; put the value in it", path.string());
  if (content.find('\0') != std::string::npos)
    throw ConfigError("{} is not UTF-8 text; save it as UTF-8", path.string());
  return content;
}

std::string look_up(std::string_view reference, const std::filesystem::path& folder, Substituted& whole) {
  if (reference.ends_with("|url")) {
    return percent_encode(look_up(reference.substr(0, reference.size() - 4), folder, whole),
                          [](unsigned char byte) { return std::isalnum(byte) != 0; });
  }
  if (reference.starts_with("file:")) {
    const auto path = folder / reference.substr(5);
    std::error_code unreadable;
    (std::filesystem::is_regular_file(path, unreadable) ? whole.has_file : whole.has_stream) = true;
    return read_secret(path);
  }
  const auto fallback = reference.find(":-");
  const std::string name(reference.substr(0, fallback));
  const char* value = std::getenv(name.c_str());
  if (fallback != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(reference.substr(fallback + 2));
  }
  if (value == nullptr) throw ConfigError("the environment variable {} is not set", printable(name, 60));
  return value;
}

}  // namespace

Substituted substitute(std::string_view text, const std::filesystem::path& folder, std::string_view origin) {
  Substituted whole;
  std::string& out = whole.text;
  try {
    for (auto open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
      out += text.substr(0, open);
      if (text.substr(0, open).ends_with('$')) {
        out += '{';
        text.remove_prefix(open + 2);
        continue;
      }
      const auto close = text.find('}', open);
      if (close == std::string_view::npos) throw ConfigError("${{ has no }}; write $${{ for the text itself");
      out += look_up(text.substr(open + 2, close - open - 2), folder, whole);
      if (out.size() > max_value_bytes)
        throw ConfigError("the value grows to over {} bytes", max_value_bytes);
      text.remove_prefix(close + 1);
    }
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", origin, error.what());
  }
  out += text;
  return whole;
}

}  // namespace outferry::cli

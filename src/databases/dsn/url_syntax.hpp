#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "databases/dsn/connection_string.hpp"

// The syntaxes that end in a query: URLs, JDBC's URLs and Go's DSNs. Each function throws ConfigError.
namespace outferry::dsn {

enum class Escapes : std::uint8_t {
  none,
  strict,   // %XX, and any other % is an error
  lenient,  // %XX, and any other % is itself
  form,     // like lenient, and + is a blank
};

std::string unescape(std::string_view text, Escapes escapes);

// Splits "name=value&name=value". A name that stands alone is true, as in JDBC's "?ssl".
std::vector<Parameter> split_query(std::string_view query, Escapes escapes);

struct UrlStyle {
  Escapes before_query;
  Escapes in_query;
  bool has_slashes_in_password = false;
};

// Splits what follows the "//" of a URL.
std::vector<Parameter> split_url(std::string_view text, const UrlStyle& style);

// Splits a DSN of Go's MySQL driver, which escapes nothing in the password. A socket is the parameter
// `socket`. Empty if the text is no such DSN. Without "tcp(...)" or "unix(...)", it is one only if
// `may_lack_address`.
std::optional<std::vector<Parameter>> split_go_dsn(std::string_view text, bool may_lack_address);

}  // namespace outferry::dsn

#include "databases/postgres/common/lsn.hpp"

#include <fmt/core.h>

#include <charconv>
#include <limits>

namespace outferry::postgres {
namespace {

std::optional<std::uint32_t> parse_half(std::string_view text) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string format_lsn(Lsn lsn) {
  return fmt::format("{:X}/{:X}", lsn >> 32, lsn & std::numeric_limits<std::uint32_t>::max());
}

std::optional<Lsn> parse_lsn(std::string_view text) {
  const auto slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = parse_half(text.substr(0, slash));
  const auto low = parse_half(text.substr(slash + 1));
  return high && low ? std::optional(Lsn{*high} << 32 | *low) : std::nullopt;
}

}  // namespace outferry::postgres

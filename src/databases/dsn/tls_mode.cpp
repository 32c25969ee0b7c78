#include "databases/dsn/tls_mode.hpp"

#include <algorithm>
#include <array>

namespace outferry::dsn {
namespace {

constexpr std::array<std::string_view, 6> mode_names{"disable", "allow",     "prefer",
                                                     "require", "verify-ca", "verify-full"};

}  // namespace

std::string_view name_of(TlsMode mode) { return mode_names.at(static_cast<std::size_t>(mode)); }

std::optional<TlsMode> find_tls_mode(const Parameters& parameters, bool is_remote) {
  std::optional<TlsMode> mode;
  std::optional<TlsMode> check;
  bool is_on = false;
  const auto raise = [](std::optional<TlsMode>& level, TlsMode least) {
    level = std::max(level.value_or(least), least);
  };
  for (const auto& [target, name, value] : parameters.honoured()) {
    if (target != tls_target) continue;
    if (const auto* named = std::ranges::find(mode_names, value); named != mode_names.end()) {
      raise(mode, static_cast<TlsMode>(named - mode_names.begin()));
    } else if (value == "on") {
      is_on = true;
    } else {
      raise(check, value == "check-none" ? TlsMode::disable
                   : value == "check-ca" ? TlsMode::verify_ca
                                         : TlsMode::verify_full);
    }
  }
  if (is_on) raise(mode, mode || check ? TlsMode::require : TlsMode::verify_full);
  if (check && !mode) mode = is_remote ? TlsMode::require : TlsMode::prefer;
  if (check && mode != TlsMode::disable) raise(mode, *check);
  return mode;
}

}  // namespace outferry::dsn

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "databases/dsn/parameters.hpp"

namespace outferry::dsn {

// From the weakest to the strictest, with libpq's meanings.
enum class TlsMode : std::uint8_t { disable, allow, prefer, require, verify_ca, verify_full };

// libpq's name for the mode, such as "verify-ca".
std::string_view name_of(TlsMode mode);

// The target of every rule that turns TLS or its verification on or off. The rule's values must mean the name
// of a mode, or one of these:
//
//   on                     TLS is required, and fully verified unless another parameter says how
//   check-ca, check-full   the certificate is verified that far, unless TLS is disabled
//   check-none             the certificate need not be verified
inline constexpr std::string_view tls_target = "tls";

// The mode that the parameters ask for, if they ask for any. Where they disagree, the strictest holds.
std::optional<TlsMode> find_tls_mode(const Parameters& parameters, bool is_remote);

}  // namespace outferry::dsn

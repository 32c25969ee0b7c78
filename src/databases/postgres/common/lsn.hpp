#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace outferry::postgres {

// A log sequence number: a place in the server's write-ahead log, in bytes.
using Lsn = std::uint64_t;

// As in "16/B374D848".
std::string format_lsn(Lsn lsn);
std::optional<Lsn> parse_lsn(std::string_view text);

}  // namespace outferry::postgres

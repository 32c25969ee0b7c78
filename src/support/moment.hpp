#pragma once

#include <optional>
#include <string_view>

#include "core/time.hpp"
#include "support/options.hpp"

namespace outferry {

// RFC 3339, and as people and psql also write it: a space for the T, no seconds, "+02", "+0200" or " UTC".
// A date alone is its first moment in UTC. A time of day needs its zone.
std::optional<Timestamp> parse_timestamp(std::string_view text);

// Like parse_timestamp(), but a time of day with no zone counts as UTC.
std::optional<Timestamp> parse_utc_timestamp(std::string_view text);

// Like parse_duration(), but not "6M", which may mean months.
std::optional<Duration> parse_age(std::string_view text);

// A setting that is a timestamp, "now", or an age such as "2h" or "2 hours ago". Throws ConfigError.
std::optional<Timestamp> take_moment(Options& options, std::string_view name, Timestamp now);

}  // namespace outferry

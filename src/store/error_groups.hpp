#pragma once

#include <string>
#include <string_view>

#include "core/event.hpp"

// Parked events form groups by their topic, their type and the pattern of their last error.
namespace outferry {

// The error with a * for each id in it: the event's own id and key, an e-mail address, and any word with a
// digit that is not a status or an error code.
std::string error_pattern(std::string_view error, const Record& event);

// A short name that is the same in every process.
std::string group_id(std::string_view topic, std::string_view type, std::string_view pattern);

}  // namespace outferry

#pragma once

#include <string_view>

#include "core/event.hpp"

// A row of a user's table with a value that cannot be decoded becomes a record with no topic and this type.
// No release sends a record that has no topic, and the type tells routing what to report.
namespace outferry::undecodable {

inline constexpr std::string_view type = "(undecodable row)";

inline bool is(const Record& record) { return record.topic.empty() && record.type == type; }

}  // namespace outferry::undecodable

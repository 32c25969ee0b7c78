#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"

// An event's fields and headers as the named text attributes that cloud services carry beside a body.
namespace outferry {

// Says what the body stands for, if it is not the payload itself: "null", "empty" or "base64".
inline constexpr std::string_view body_attribute = "outferry-body";

struct Attribute {
  std::string_view name;
  std::string value;
};

// Reserves the names of the event's own fields, "outferry-body" and "outferry-attributes".
HeaderRules attribute_rules();

// The id, key, type, content type and creation time, where the event has them, and then its headers.
std::vector<Attribute> attributes_of(const Message& message);

// Like find_header_defect(), but a name that the event has twice is a defect too: a map holds only one.
std::optional<std::string> find_attribute_defect(const Message& message, const HeaderRules& rules);

}  // namespace outferry

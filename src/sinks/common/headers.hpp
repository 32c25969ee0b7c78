#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/message.hpp"

namespace outferry {

// What a sink's wire format allows in an event's own headers.
struct HeaderRules {
  // Names that the sink sets itself or that steer the broker, in lower case. A final * matches any rest.
  std::span<const std::string_view> reserved;
  // Whether a header is a line of text in this format. If so, names must be HTTP tokens, and values may hold
  // no control character but a tab. The rule covers the id, key, type and content type too.
  bool text_lines = false;
};

// Why the message must be rejected, if it must. Under any rules a name has 1 to 255 bytes, none of them
// a control character.
std::optional<std::string> find_header_defect(const Message& message, const HeaderRules& rules);

// The name itself if the rules allow it. Otherwise its illegal bytes are written as %XX, and "x-" is put
// before a reserved name.
std::string acceptable_header_name(std::string_view name, const HeaderRules& rules);

bool has_control_character(std::string_view text);

}  // namespace outferry

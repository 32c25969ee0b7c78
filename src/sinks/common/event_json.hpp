#pragma once

#include <string>

#include "core/message.hpp"
#include "support/json_validator.hpp"

namespace outferry {

// Appends the message as one JSON object. A payload that is JSON is embedded byte for byte, and nothing else
// has a line break.
void append_event_json(std::string& out, const Message& message, JsonValidator& validator);

}  // namespace outferry

#pragma once

#include <string>

#include "core/message.hpp"

namespace outferry::eventbridge {

// The JSON object that carries an event. EventBridge parses it and writes it anew, so the payload's own bytes
// travel in a string. With `has_data`, a JSON payload is also there as a value, for rules to match.
std::string detail_of(const Message& message, bool has_data);

}  // namespace outferry::eventbridge

#pragma once

#include <map>
#include <string>

#include "core/event.hpp"
#include "sources/table/roles.hpp"

namespace outferry::table {

// The members of a JSON object in which a framework may wrap a whole message, by their roles: an id, a topic,
// an object of headers, and a payload in base64.
using Envelope = std::map<Role, std::string>;

// If the record's payload is an object with exactly these members, makes the record that of the message
// inside. Returns false if that message does not decode.
bool unwrap(const Envelope& envelope, Record& record, Batch& owner);

}  // namespace outferry::table

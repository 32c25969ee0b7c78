#pragma once

#include <map>
#include <string>
#include <string_view>

namespace outferry::debezium {

// Reads the text of java.util.Properties. Any text is valid: a bad \u escape stays as it is written.
std::map<std::string, std::string> parse_properties(std::string_view text);

}  // namespace outferry::debezium

#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string_view>

// Reads JSON that a server wrote. Each function gives an empty value for text that is no JSON, a missing
// member or a wrong type.
namespace outferry {

using Json = nlohmann::json;

Json parse_json(std::string_view text);
const Json& member(const Json& object, const char* name);
std::string_view text_member(const Json& object, const char* name);
std::int64_t number_member(const Json& object, const char* name);

}  // namespace outferry

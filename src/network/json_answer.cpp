#include "network/json_answer.hpp"

namespace outferry {

Json parse_json(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

const Json& member(const Json& object, const char* name) {
  // Never destroyed: a thread may still read an answer while the program exits.
  static const Json& null = *new Json;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

std::string_view text_member(const Json& object, const char* name) {
  const Json& value = member(object, name);
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : "";
}

std::int64_t number_member(const Json& object, const char* name) {
  const Json& value = member(object, name);
  return value.is_number_integer() ? value.get<std::int64_t>() : 0;
}

}  // namespace outferry

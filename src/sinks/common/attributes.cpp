#include "sinks/common/attributes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {

HeaderRules attribute_rules() {
  static constexpr std::string_view reserved[] = {
      "id", "key", "type", "content-type", "created_at", body_attribute, "outferry-attributes"};
  return {.reserved = reserved};
}

std::vector<Attribute> attributes_of(const Message& message) {
  std::vector<Attribute> attributes;
  attributes.reserve(6 + message.headers.size());
  const auto add = [&](std::string_view name, std::string_view value) {
    attributes.push_back({name, std::string(value)});
  };
  add("id", message.id);
  if (message.key) add("key", *message.key);
  if (!message.type.empty()) add("type", message.type);
  if (!message.content_type.empty()) add("content-type", message.content_type);
  if (message.created_at) add("created_at", rfc3339(*message.created_at));
  for (const auto& [name, value] : message.headers) add(name, value);
  return attributes;
}

std::optional<std::string> find_attribute_defect(const Message& message, const HeaderRules& rules) {
  for (const auto& header : message.headers) {
    if (std::ranges::count(message.headers, header.name, &Header::name) > 1)
      return fmt::format("header \"{}\" is given twice, and this sink can carry only one",
                         printable(header.name, 60));
  }
  return find_header_defect(message, rules);
}

}  // namespace outferry

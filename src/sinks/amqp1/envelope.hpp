#pragma once

#include <proton/codec.h>
#include <proton/message.h>

#include <optional>
#include <string>
#include <vector>

#include "sinks/common/attributes.hpp"

namespace outferry::amqp1 {

HeaderRules header_rules();
std::optional<std::string> find_address_defect(std::string_view topic);
std::optional<std::string> find_defect(const Message& message);

// Fills in an AMQP message. The message must have no defect. `source` is as for Destination::open().
void fill(pn_message_t* out, const Message& message, std::string_view source, bool is_for_service_bus);

inline pn_bytes_t bytes_of(std::string_view text) {
  return pn_bytes(text.size(), text.empty() ? "" : text.data());
}
inline pn_atom_t string_atom(std::string_view text) {
  return {.type = PN_STRING, .u = {.as_bytes = bytes_of(text)}};
}
void put_properties(pn_message_t* out, const std::vector<Attribute>& properties);

}  // namespace outferry::amqp1

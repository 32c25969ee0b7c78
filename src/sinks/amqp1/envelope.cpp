#include "sinks/amqp1/envelope.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sinks/common/identifiers.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry::amqp1 {
namespace {

constexpr std::size_t max_address_bytes = 1024;
constexpr std::size_t max_session_id_bytes = 128;
constexpr std::size_t max_group_id_bytes = 65'535;

bool is_uuid(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  return digits.size() == 32 && text.size() <= 36 && from_hex(digits);
}

// Service Bus drops a message whose id it has seen. So the event's own id serves only where it cannot be
// another event's, and only for the first delivery.
std::string service_bus_id(const Message& message, std::string_view source) {
  const bool is_unique = message.resend == 0 && message.row_values.empty() && is_uuid(message.id);
  return is_unique ? std::string(message.id) : deduplication_id(source, message);
}

}  // namespace

HeaderRules header_rules() {
  static const auto reserved = [] {
    std::vector names(attribute_rules().reserved.begin(), attribute_rules().reserved.end());
    // Artemis schedules, routes or drops a message by these.
    names.insert(names.end(), {"_amq*", "__amq*", "jmsxgroup*"});
    return names;
  }();
  return {.reserved = reserved};
}

std::optional<std::string> find_address_defect(std::string_view topic) {
  // Service Bus and Artemis take commands at such addresses.
  const bool is_control =
      topic.starts_with('$') || contains_any(topic, {"/$"}) || topic.starts_with("activemq.");
  if (topic.size() <= max_address_bytes && !has_control_character(topic) && !is_control) return std::nullopt;
  return fmt::format(
      "the topic \"{}\" is no address to send to: it is the broker's own, has a control character or is "
      "over {} bytes long",
      printable(topic, 60), max_address_bytes);
}

std::optional<std::string> find_defect(const Message& message) {
  if (auto defect = find_address_defect(message.topic)) return defect;
  if (!is_storable_text(message.type)) return "the type has a NUL, which a subject cannot carry";
  if (!std::ranges::all_of(message.content_type, [](char c) { return c >= ' ' && c <= '~'; }))
    return "the content type must be printable ASCII";
  return find_attribute_defect(message, header_rules());
}

void put_properties(pn_message_t* out, const std::vector<Attribute>& properties) {
  auto* data = pn_message_properties(out);
  pn_data_put_map(data);
  pn_data_enter(data);
  for (const auto& [name, value] : properties) {
    pn_data_put_string(data, bytes_of(name));
    pn_data_put_string(data, bytes_of(value));
  }
  pn_data_exit(data);
}

void fill(pn_message_t* out, const Message& message, std::string_view source, bool is_for_service_bus) {
  pn_message_clear(out);
  pn_message_set_durable(out, true);
  const auto id = is_for_service_bus ? service_bus_id(message, source) : std::string(message.id);
  pn_message_set_id(out, string_atom(id));
  if (message.key) {
    const auto limit = is_for_service_bus ? max_session_id_bytes : max_group_id_bytes;
    pn_message_set_group_id(out,
                            group_id(*message.key, limit, [](unsigned char c) { return c != 0; }).c_str());
  } else if (is_for_service_bus) {
    pn_message_set_group_id(out, id.c_str());  // an entity with sessions takes no message without one
  }
  if (!message.type.empty()) pn_message_set_subject(out, std::string(message.type).c_str());
  if (!message.content_type.empty())
    pn_message_set_content_type(out, std::string(message.content_type).c_str());
  if (message.created_at)
    pn_message_set_creation_time(out, message.created_at->time_since_epoch() / std::chrono::milliseconds(1));

  auto properties = attributes_of(message);
  std::erase_if(properties,
                [](const Attribute& one) { return one.name == "type" || one.name == "content-type"; });
  if (!message.payload) properties.push_back({body_attribute, "null"});
  put_properties(out, properties);
  pn_message_set_inferred(out, true);  // makes the body a data section
  pn_data_put_binary(pn_message_body(out), bytes_of(message.payload.value_or("")));
}

}  // namespace outferry::amqp1

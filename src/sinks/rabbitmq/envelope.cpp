#include "sinks/rabbitmq/envelope.hpp"

#include <fmt/core.h>

#include "support/units.hpp"

namespace outferry::rabbitmq {
namespace {

constexpr std::string_view reserved_headers[] = {
    // Names that the sink sets itself, as headers or as properties.
    "id", "key", "created_at",
    // Headers that add routing keys, or steer the broker's dead-lettering, federation and plugins.
    "cc", "bcc", "x-death", "x-first-death-*", "x-last-death-*", "x-delivery-count", "x-received-from",
    "x-delay", "x-deduplication-header"};

// Room for the frame's own fields, three short strings and the creation time.
constexpr std::size_t fixed_property_bytes = 1024;
// A header's two lengths and its type.
constexpr std::size_t header_overhead_bytes = 6;

}  // namespace

HeaderRules header_rules() { return {.reserved = reserved_headers}; }

std::optional<std::string> find_defect(const Message& message, std::string_view exchange,
                                       std::size_t frame_bytes) {
  if (exchange.empty() && message.topic.starts_with("amq.rabbitmq.reply-to")) {
    return "the topic is a direct reply-to address, for which RabbitMQ stores nothing";
  }
  const Header short_strings[] = {{"topic", message.topic},
                                  {"id", message.id},
                                  {"type", message.type},
                                  {"content type", message.content_type}};
  for (const auto& [field, value] : short_strings) {
    if (value.size() > max_short_string_bytes) {
      return fmt::format("the {} has {} bytes, and AMQP allows 255", field, value.size());
    }
  }
  if (auto defect = find_header_defect(message, header_rules())) return defect;
  std::size_t bytes = message.key.value_or("").size();
  for (const auto& [name, value] : message.headers)
    bytes += name.size() + value.size() + header_overhead_bytes;
  if (bytes + fixed_property_bytes <= frame_bytes) return std::nullopt;
  return fmt::format("the key and headers take {} bytes, and the broker's frame_max leaves room for {}",
                     bytes, frame_bytes - fixed_property_bytes);
}

amqp_basic_properties_t Envelope::wrap(const Message& message) {
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG;
  properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  properties.message_id = bytes_of(message.id);
  if (!message.type.empty()) properties._flags |= AMQP_BASIC_TYPE_FLAG;
  properties.type = bytes_of(message.type);
  if (!message.content_type.empty()) properties._flags |= AMQP_BASIC_CONTENT_TYPE_FLAG;
  properties.content_type = bytes_of(message.content_type);

  headers_.clear();
  if (message.key) headers_.push_back(text_entry("key", *message.key));
  if (message.created_at) {
    // The timestamp property holds whole seconds since 1970, so the exact time goes in a header.
    const auto seconds = std::chrono::floor<std::chrono::seconds>(message.created_at->time_since_epoch());
    if (seconds.count() >= 0) properties._flags |= AMQP_BASIC_TIMESTAMP_FLAG;
    properties.timestamp = seconds.count();
    created_at_.clear();
    append_rfc3339(created_at_, *message.created_at);
    headers_.push_back(text_entry("created_at", created_at_));
  }
  for (const auto& [name, value] : message.headers) headers_.push_back(text_entry(name, value));
  if (!headers_.empty()) properties._flags |= AMQP_BASIC_HEADERS_FLAG;
  properties.headers = {static_cast<int>(headers_.size()), headers_.data()};
  return properties;
}

}  // namespace outferry::rabbitmq

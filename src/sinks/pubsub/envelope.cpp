#include "sinks/pubsub/envelope.hpp"

#include <algorithm>
#include <cctype>

#include "sinks/common/attributes.hpp"
#include "sinks/common/batching_sink.hpp"
#include "sinks/common/identifiers.hpp"
#include "support/protobuf_writer.hpp"
#include "support/text.hpp"

namespace outferry::pubsub {
namespace {

constexpr std::size_t max_attributes = 100;
constexpr std::size_t max_value_bytes = 1024;
// A request may have 10 MB, of which the topic's path takes some.
constexpr std::size_t max_message_bytes = 10'000'000 - 512;

}  // namespace

HeaderRules header_rules() {
  static const auto reserved = [] {
    std::vector names(attribute_rules().reserved.begin(), attribute_rules().reserved.end());
    names.emplace_back("goog*");
    return names;
  }();
  return {.reserved = reserved};
}

std::optional<std::string> find_topic_defect(std::string_view topic) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_.~+%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (topic.size() >= 3 && topic.size() <= 255 && std::isalpha(static_cast<unsigned char>(topic[0])) != 0 &&
      !topic.starts_with("goog") && std::ranges::all_of(topic, is_allowed)) {
    return std::nullopt;
  }
  return fmt::format(
      "the topic \"{}\" is no name for Pub/Sub, which takes 3 to 255 letters, digits and -_.~+%, starting "
      "with a "
      "letter and not with \"goog\"; rename it with --map-topic",
      printable(topic, 60));
}

std::string topic_field(std::string_view path) {
  std::string field;
  protobuf::append_bytes(field, 1, path);
  return field;
}

std::string message_field(const Message& message, bool has_ordering_key) {
  auto defect = find_topic_defect(message.topic);
  if (!defect) defect = find_attribute_defect(message, header_rules());
  if (defect) throw Unsendable("{}", *defect);
  auto attributes = attributes_of(message);
  if (!message.payload) attributes.push_back({body_attribute, "null"});
  if (attributes.size() > max_attributes)
    throw Unsendable("the event has {} attributes, and Pub/Sub allows {}", attributes.size(), max_attributes);

  std::string rest;
  for (std::string pair; const auto& [name, value] : attributes) {
    if (value.size() > max_value_bytes) {
      throw Unsendable("the attribute \"{}\" has {} bytes, and Pub/Sub allows {}", printable(name, 60),
                       value.size(), max_value_bytes);
    }
    pair.clear();
    protobuf::append_bytes(pair, 1, name);
    protobuf::append_bytes(pair, 2, value);
    protobuf::append_bytes(rest, 2, pair);
  }
  if (has_ordering_key && message.key)
    protobuf::append_bytes(rest, 5,
                           group_id(*message.key, max_value_bytes, [](unsigned char) { return true; }));

  // The payload is the last field of the message, so that it is copied only once.
  const auto data = message.payload.value_or("");
  protobuf::append_tag(rest, 1, protobuf::length_delimited);
  protobuf::append_varint(rest, data.size());
  const auto bytes = rest.size() + data.size();
  if (bytes > max_message_bytes)
    throw Unsendable("the message takes {} bytes, and Pub/Sub allows {}", bytes, max_message_bytes);
  std::string field;
  field.reserve(bytes + max_value_bytes);  // with room for what goes around it in a request
  protobuf::append_tag(field, 2, protobuf::length_delimited);
  protobuf::append_varint(field, bytes);
  field.append(rest).append(data);
  return field;
}

// An id is a short string in field 1, so its length is one byte. Anything else ends the count.
std::size_t count_message_ids(std::string_view response) {
  std::size_t count = 0;
  for (; response.size() > 2 && response[0] == '\x0A'; ++count) {
    const std::size_t size = static_cast<unsigned char>(response[1]);
    if (size == 0 || size > 0x7F || size + 2 > response.size()) break;
    response.remove_prefix(size + 2);
  }
  return count;
}

}  // namespace outferry::pubsub

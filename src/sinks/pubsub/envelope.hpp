#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"

// The messages of google/pubsub/v1/pubsub.proto that the sink needs.
namespace outferry::pubsub {

HeaderRules header_rules();
std::optional<std::string> find_topic_defect(std::string_view topic);

// The field of a PublishRequest or a GetTopicRequest that names the topic.
std::string topic_field(std::string_view path);

// The field of a PublishRequest that holds one message. Throws Unsendable.
std::string message_field(const Message& message, bool has_ordering_key);

// The number of message ids in a PublishResponse.
std::size_t count_message_ids(std::string_view response);

}  // namespace outferry::pubsub

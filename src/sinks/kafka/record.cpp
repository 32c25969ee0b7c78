#include "sinks/kafka/record.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/handle.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::kafka {
namespace {

using Headers = Handle<rd_kafka_headers_t, rd_kafka_headers_destroy>;

constexpr std::string_view own_headers[] = {"id", "type", "content-type", "created_at"};
constexpr std::string_view own_bare_headers[] = {"id", "created_at"};
constexpr std::size_t max_topic_bytes = 249;

bool is_legal_topic(std::string_view topic) {
  const auto is_legal = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  return topic.size() <= max_topic_bytes && topic != "." && topic != ".." &&
         std::ranges::all_of(topic, is_legal);
}

// Returns null only for absent bytes: Kafka tells empty from absent, and librdkafka takes null for absent.
char* pointer_to(std::optional<std::string_view> bytes) {
  return const_cast<char*>(!bytes ? nullptr : bytes->empty() ? "" : bytes->data());
}

Headers headers_of(const Message& message, const Settings& settings) {
  Headers headers(rd_kafka_headers_new(std::size(own_headers) + message.headers.size()));
  const auto add = [&](std::string_view name, std::string_view value) {
    rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), pointer_to(value), std::ssize(value));
  };
  add("id", message.id);
  if (!message.type.empty()) add("type", message.type);
  if (!message.content_type.empty()) add("content-type", message.content_type);
  if (message.created_at && settings.stamps_send_time) add("created_at", rfc3339(*message.created_at));
  for (const auto& header : message.headers) add(header.name, header.value);
  return headers;
}

// The record's time in milliseconds, or zero to make librdkafka use the present. Kafka has no times before
// 1970.
std::int64_t timestamp_of(const Message& message, const Settings& settings) {
  using namespace std::chrono_literals;
  if (!message.created_at || settings.stamps_send_time) return 0;
  return std::max<std::int64_t>(message.created_at->time_since_epoch() / 1ms, 1);
}

}  // namespace

HeaderRules header_rules() { return {.reserved = own_headers}; }
HeaderRules bare_header_rules() { return {.reserved = own_bare_headers}; }

std::optional<std::string> find_defect(const Message& message) {
  if (!is_legal_topic(message.topic)) {
    return fmt::format(
        "\"{}\" is not a legal Kafka topic: use up to {} ASCII letters, digits, dots, hyphens and "
        "underscores",
        printable(message.topic, 60), max_topic_bytes);
  }
  if (message.partition.value_or(0) < 0) return "the partition is negative";
  // A message with no type or content type, as in Debezium's form, may have headers of those names.
  // Debezium's users often send such columns.
  const bool is_bare = message.type.empty() && message.content_type.empty();
  return find_header_defect(message, is_bare ? bare_header_rules() : header_rules());
}

std::size_t record_bytes(const Message& message) {
  auto bytes = message.id.size() + message.key.value_or("").size() + message.payload.value_or("").size();
  for (const auto& header : message.headers) bytes += header.name.size() + header.value.size();
  return bytes;
}

rd_kafka_resp_err_t produce_record(rd_kafka_t* client, rd_kafka_topic_t* topic, const Message& message,
                                   const Settings& settings, Placement* placement) {
  auto headers = headers_of(message, settings);
  // The payload is copied, so that a producer that is slow to stop can outlive the message.
  const auto error = rd_kafka_producev(
      client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
      RD_KAFKA_V_PARTITION(message.partition.value_or(RD_KAFKA_PARTITION_UA)),
      RD_KAFKA_V_KEY(pointer_to(message.key), message.key.value_or("").size()),
      RD_KAFKA_V_VALUE(pointer_to(message.payload), message.payload.value_or("").size()),
      RD_KAFKA_V_TIMESTAMP(timestamp_of(message, settings)), RD_KAFKA_V_HEADERS(headers.get()),
      RD_KAFKA_V_OPAQUE(static_cast<void*>(placement)), RD_KAFKA_V_END);
  // NOLINTNEXTLINE(bugprone-unused-return-value): the record owns its headers now.
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) headers.release();
  return error;
}

}  // namespace outferry::kafka

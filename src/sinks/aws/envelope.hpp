#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinks/common/attributes.hpp"

namespace outferry::aws {

// A message as SQS and SNS carry it. Both take only a body of text that XML allows, and ten attributes with
// plain names and values that are not empty. docs/sinks/sqs.md gives the encoding of all else.
class Envelope {
 public:
  // The message must outlive the envelope. Throws Unsendable.
  Envelope(const Message& message, std::string_view source);

  std::string_view body() const { return encoded_body_ ? *encoded_body_ : *payload_; }
  const std::vector<Attribute>& attributes() const { return attributes_; }
  std::size_t counted_bytes() const { return counted_bytes_; }

  // Both are empty unless the topic's name ends in ".fifo".
  const std::string& group() const { return group_; }
  const std::string& deduplication() const { return deduplication_; }

 private:
  std::optional<std::string_view> payload_;
  std::optional<std::string> encoded_body_;
  std::vector<Attribute> attributes_;
  std::size_t counted_bytes_ = 0;
  std::string group_;
  std::string deduplication_;
};

// Why the text cannot name a queue or a topic, if so.
std::optional<std::string> find_name_defect(std::string_view name, std::size_t max_length);

}  // namespace outferry::aws

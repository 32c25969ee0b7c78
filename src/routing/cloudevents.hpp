#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/event.hpp"
#include "sinks/destination.hpp"
#include "support/json_validator.hpp"

namespace outferry {

// Turns messages into CloudEvents 1.0. An event with no type takes its topic as the type, and the key
// becomes both `subject` and `partitionkey`.
class CloudEventsEncoder {
 public:
  CloudEventsEncoder(CloudEventsBinding binding, std::string source);

  // Whether a consumer would take the header for an attribute.
  bool is_attribute(const Header& header) const;

  void to_binary(Message& message, std::vector<Header>& headers, Batch& owner);
  void to_structured(Message& message, const std::vector<Header>& headers, Batch& owner);

 private:
  const std::vector<Header>& attributes_of(const Message& message);

  CloudEventsBinding binding_;
  std::string source_;
  JsonValidator validator_;
  std::vector<Header> attributes_;
  std::string time_;
  std::string scratch_;
};

}  // namespace outferry

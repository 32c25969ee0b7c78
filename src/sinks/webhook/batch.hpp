#pragma once

#include <string>

#include "sinks/common/runs.hpp"
#include "support/json_validator.hpp"

namespace outferry::webhook {

// One request in the batch format: a message whose body lists the events of a run.
class BatchMessage {
 public:
  // The followers may be null, and are all carried.
  BatchMessage(const Message& first, Followers* followers, JsonValidator& validator);
  BatchMessage(const BatchMessage&) = delete;
  BatchMessage& operator=(const BatchMessage&) = delete;

  const Message& message() const { return message_; }

 private:
  std::string body_;
  std::string id_;
  Message message_;
};

}  // namespace outferry::webhook

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"
#include "sinks/rabbitmq/amqp.hpp"

namespace outferry::rabbitmq {

HeaderRules header_rules();

// Why the message can never be published to this exchange in frames of this size, if so. The library checks
// little itself, and finds some defects only after it has sent the message's first frame.
std::optional<std::string> find_defect(const Message& message, std::string_view exchange,
                                       std::size_t frame_bytes);

// Lays out messages' properties and headers, reusing its buffers.
class Envelope {
 public:
  // The result points into the message and into this object, until the next call.
  amqp_basic_properties_t wrap(const Message& message);

 private:
  std::vector<amqp_table_entry_t> headers_;
  std::string created_at_;
};

}  // namespace outferry::rabbitmq

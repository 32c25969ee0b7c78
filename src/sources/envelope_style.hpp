#pragma once

#include <cstdint>

namespace outferry {

// What a message carries beside the event's id, key, payload and own headers. `full` adds the type, the
// content type and the creation time. The bare styles match Debezium's outbox router, and apply only to a
// sink that Debezium also writes to.
enum class EnvelopeStyle : std::uint8_t { full, bare, bare_with_time };

}  // namespace outferry

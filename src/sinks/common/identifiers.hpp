#pragma once

#include <string>
#include <string_view>

#include "core/message.hpp"

// The ids that services with deduplication and message groups ask for.
namespace outferry {

// 64 hex digits that are equal only for two sends of one event. They differ for an operator's retry or a
// replay, and for another event with the same id. `source` is as for Destination::open().
std::string deduplication_id(std::string_view source, const Message& message);

// The key itself, if it has from one to `max_bytes` bytes and each is allowed. Otherwise "sha256:" and the
// hex digits of its digest, as also for a key that starts like that.
std::string group_id(std::string_view key, std::size_t max_bytes, bool (*is_allowed)(unsigned char));

}  // namespace outferry

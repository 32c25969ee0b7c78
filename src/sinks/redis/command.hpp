#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"
#include "sinks/redis/settings.hpp"

// Commands as they go on the wire.
namespace outferry::redis {

HeaderRules header_rules();

void append_command(std::string& out, std::initializer_list<std::string_view> words);
void append_wait(std::string& out, const Settings& settings);
void append_xadd(std::string& out, const Message& message, const Settings& settings);

// The size of an entry, without its framing.
std::size_t content_bytes(const Message& message);

// Why the message cannot be a stream entry, if it cannot.
std::optional<std::string> find_defect(const Message& message);

}  // namespace outferry::redis

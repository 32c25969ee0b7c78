#include "sinks/webhook/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::webhook {
namespace {

constexpr std::string_view reserved_headers[] = {
    // Headers that the sink sets itself.
    "webhook-*", "id", "topic", "key", "type", "created-at", "content-type", "authorization", "user-agent",
    // Headers that frame the request, or steer a server or a proxy.
    "host", "content-length", "transfer-encoding", "connection", "keep-alive", "te", "trailer", "upgrade",
    "expect", "cookie", "proxy-*", "forwarded", "x-forwarded-*", "x-real-ip", "x-http-method*",
    "x-method-override", "x-original-url", "x-rewrite-url"};

// Larger headers are rejected unsent. Servers allow less, and may answer more by closing the connection,
// which would pass for an outage.
constexpr std::size_t max_header_bytes = 64 * 1024;

// A signed id must be visible ASCII. A receiver that reads it as other bytes answers 401, which would pass
// for an outage.
bool is_visible_ascii(std::string_view text) {
  return trim(text) == text && std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// Whether a part of the id after a dot looks like a timestamp. The signature covers id.timestamp.body, so it
// would also fit a shorter id with that timestamp.
bool holds_timestamp(std::string_view id) {
  if (id.find('.') == std::string_view::npos) return false;
  const auto parts = split(id, '.');
  return std::any_of(parts.begin() + 1, parts.end(), [](std::string_view part) {
    return part.size() == 10 && parse_integer(part) >= 1'000'000'000;
  });
}

}  // namespace

HeaderRules header_rules() { return {.reserved = reserved_headers, .text_lines = true}; }

std::optional<std::string> find_defect(const Message& message, bool is_signed) {
  if (has_control_character(message.topic))
    return "the topic has a control character, which no header can carry";
  if (auto defect = find_header_defect(message, header_rules())) return defect;
  if (is_signed && !is_visible_ascii(message.id))
    return "a signed id must be ASCII, with no space at either end";
  if (is_signed && holds_timestamp(message.id)) {
    return "the id has a Unix time after a dot, which makes its signature ambiguous; use another separator";
  }
  auto bytes = message.id.size() + message.topic.size() + message.key.value_or("").size() +
               message.type.size() + message.content_type.size();
  for (const auto& [name, value] : message.headers) bytes += name.size() + value.size();
  if (bytes <= max_header_bytes) return std::nullopt;
  return fmt::format("the headers take {} bytes, and a request may have {}", bytes, max_header_bytes);
}

HeaderList::HeaderList(const Settings& settings, std::string_view token) {
  // A name with nothing after the colon stops libcurl from adding that header.
  add_line("Expect:");
  if (!settings.authorization.empty()) add("Authorization", settings.authorization);
  if (!token.empty()) add("Authorization", fmt::format("Bearer {}", token));
}

void HeaderList::describe(const Message& message, Signer& signer) {
  const auto now = wall_time().time_since_epoch();
  const auto timestamp = std::to_string(std::chrono::floor<std::chrono::seconds>(now).count());
  add("webhook-id", message.id);
  add("webhook-timestamp", timestamp);
  if (signer.has_keys()) {
    add("webhook-signature", signer.sign(message.id, timestamp, message.payload.value_or("")));
  }
  add("topic", message.topic);
  if (message.key) add("key", *message.key);
  if (!message.type.empty()) add("type", message.type);
  if (message.created_at) add("created-at", rfc3339(*message.created_at));
  if (message.content_type.empty()) {
    add_line("Content-Type:");
  } else {
    add("Content-Type", message.content_type);
  }
  for (const auto& [name, value] : message.headers) add(name, value);
}

void HeaderList::add(std::string_view name, std::string_view value) {
  line_ = name;
  if (trim(value).empty()) {
    line_ += ';';  // libcurl's way to send an empty value
  } else {
    line_.append(": ").append(value);
  }
  add_line(line_.c_str());
}

void HeaderList::add_line(const char* line) {
  auto* head = curl_slist_append(list_.get(), line);
  if (head == nullptr) throw std::bad_alloc();
  if (!list_) list_.reset(head);
}

}  // namespace outferry::webhook

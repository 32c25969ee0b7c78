#include "sinks/redis/command.hpp"

#include <algorithm>
#include <charconv>

#include "support/units.hpp"

namespace outferry::redis {
namespace {

constexpr std::string_view own_fields[] = {"id", "key", "payload", "type", "content_type", "created_at"};

constexpr std::size_t max_digits = 20;
constexpr std::size_t max_framing_bytes = max_digits + 5;

char* write_line_end(char* at) { return std::copy_n("\r\n", 2, at); }

// Lengths are written here and not by hiredis, whose printf for each costs more than all else that the sink
// does.
char* write_length(char* at, char marker, std::size_t length) {
  *at++ = marker;
  return write_line_end(std::to_chars(at, at + max_digits, length).ptr);
}

void append_length(std::string& out, char marker, std::size_t length) {
  char text[max_framing_bytes];
  out.append(text, write_length(text, marker, length) - text);
}

template <typename... Words>
void append_words(std::string& out, const Words&... words) {
  const auto start = out.size();
  out.resize(start + (... + (std::string_view(words).size() + max_framing_bytes)));
  char* at = out.data() + start;
  const auto write = [&](std::string_view word) {
    at = write_line_end(std::copy_n(word.data(), word.size(), write_length(at, '$', word.size())));
  };
  (write(words), ...);
  out.resize(at - out.data());
}

}  // namespace

void append_command(std::string& out, std::initializer_list<std::string_view> words) {
  append_length(out, '*', words.size());
  for (const auto word : words) append_words(out, word);
}

void append_wait(std::string& out, const Settings& settings) {
  // WAIT gets half of the timeout, so that Redis answers before the sink gives up on it.
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(settings.timeout / 2);
  append_command(out, {"WAIT", std::to_string(settings.replicas), std::to_string(limit.count())});
}

void append_xadd(std::string& out, const Message& message, const Settings& settings) {
  const std::size_t fields = 1 + message.key.has_value() + message.payload.has_value() +
                             !message.type.empty() + !message.content_type.empty() +
                             message.created_at.has_value() + message.headers.size();
  append_length(out, '*', (settings.max_length ? 6 : 3) + 2 * fields);
  append_words(out, "XADD", message.topic);
  if (settings.max_length) append_words(out, "MAXLEN", "~", *settings.max_length);
  append_words(out, "*", "id", message.id);
  if (message.key) append_words(out, "key", *message.key);
  if (message.payload) append_words(out, "payload", *message.payload);
  if (!message.type.empty()) append_words(out, "type", message.type);
  if (!message.content_type.empty()) append_words(out, "content_type", message.content_type);
  if (message.created_at) append_words(out, "created_at", rfc3339(*message.created_at));
  for (const auto& header : message.headers) append_words(out, header.name, header.value);
}

std::size_t content_bytes(const Message& message) {
  auto bytes = message.id.size() + message.topic.size() + message.key.value_or("").size() +
               message.payload.value_or("").size() + message.type.size() + message.content_type.size();
  for (const auto& header : message.headers) bytes += header.name.size() + header.value.size();
  return bytes;
}

HeaderRules header_rules() { return {.reserved = own_fields}; }

std::optional<std::string> find_defect(const Message& message) {
  return find_header_defect(message, header_rules());
}

}  // namespace outferry::redis

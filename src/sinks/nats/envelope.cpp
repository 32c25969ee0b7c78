#include "sinks/nats/envelope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::nats {
namespace {

// Clients take a message with a Status header for a notice from the server.
constexpr std::string_view reserved_headers[] = {"id",         "key",    "type",  "content-type",
                                                 "created_at", "status", "nats-*"};

// A server drops the connection over a line of more than 4,096 bytes, and the subject shares its line.
constexpr std::size_t max_subject_bytes = 2048;
// How much of a SHA-256 hash makes an id. The server keeps every id in memory for its whole duplicate window.
constexpr std::size_t deduplication_id_bytes = 18;

const char* problem_with_subject(std::string_view subject) {
  if (subject.size() > max_subject_bytes) return "is longer than 2,048 bytes";
  if (has_control_character(subject) || subject.find(' ') != std::string_view::npos) {
    return "has a space or a control character";
  }
  if (subject.starts_with('$') || subject.starts_with("_INBOX.")) return "is reserved for the server";
  for (const auto token : split(subject, '.')) {
    if (token.empty()) return "has an empty token";
    if (token == "*" || token == ">") return "has a wildcard";
  }
  return nullptr;
}

void require(bool succeeded) {
  if (!succeeded) throw Error("cannot build a NATS message");
}

// Visits every header but the deduplication id.
template <typename Visit>
void for_each_header(const Message& message, const Visit& visit) {
  visit("id", message.id);
  if (message.key) visit("key", *message.key);
  if (!message.type.empty()) visit("type", message.type);
  if (!message.content_type.empty()) visit("content-type", message.content_type);
  if (message.created_at) visit("created_at", rfc3339(*message.created_at));
  for (const auto& [name, value] : message.headers) visit(name, value);
}

std::string header_line(std::string_view name, std::string_view value) {
  return fmt::format("{}:{}", name, trim(value));
}

// The headers that the server has not added, sorted, since the library writes them in no fixed order.
std::vector<std::string> stored_header_lines(std::string_view base64) {
  const auto block = from_base64(base64).value_or("");
  std::vector<std::string> lines;
  for (const auto line : split(block, '\n')) {
    const auto colon = line.find(':');
    if (colon == std::string_view::npos || line.starts_with("Nats-")) continue;
    lines.push_back(header_line(line.substr(0, colon), line.substr(colon + 1)));
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace

HeaderRules header_rules() { return {.reserved = reserved_headers, .text_lines = true}; }

std::optional<std::string> find_defect(const Message& message) {
  if (const auto* problem = problem_with_subject(message.topic)) {
    return fmt::format("the topic \"{}\" is no NATS subject to publish to: it {}",
                       printable(message.topic, 60), problem);
  }
  return find_header_defect(message, header_rules());
}

std::size_t wire_bytes(const Message& message) {
  constexpr std::string_view frame = "NATS/1.0\r\nNats-Msg-Id: \r\n\r\n";
  constexpr std::string_view separators = ": \r\n";
  auto bytes = frame.size() + deduplication_id_bytes / 3 * 4 + message.payload.value_or("").size();
  for_each_header(message, [&](std::string_view name, std::string_view value) {
    bytes += name.size() + value.size() + separators.size();
  });
  return bytes;
}

bool is_stored_form_of(const Message& message, std::string_view headers_base64,
                       std::string_view payload_base64) {
  std::string payload;
  append_base64(payload, message.payload.value_or(""));
  std::vector<std::string> lines;
  for_each_header(message, [&](std::string_view name, std::string_view value) {
    lines.push_back(header_line(name, value));
  });
  std::ranges::sort(lines);
  return payload == payload_base64 && lines == stored_header_lines(headers_base64);
}

Envelope::Envelope(std::string_view source) : source_(source), hash_(EVP_MD_CTX_new()) {
  require(hash_ && EVP_DigestInit_ex2(hash_.get(), EVP_sha256(), nullptr) == 1);
}

std::string Envelope::event_id(const Message& message) {
  start_hash(message);
  return finish_hash();
}

std::string Envelope::content_id(const Message& message) {
  start_hash(message);
  // An empty field marks where the event's id ends: the field has a NUL, and the id has none here.
  hash_field("");
  if (message.row_values.empty()) {
    hash_field(message.payload.value_or(""));
    for_each_header(message, [&](std::string_view name, std::string_view value) {
      hash_field(name);
      hash_field(value);
    });
  } else {
    for (const auto value : message.row_values) hash_field(value);
    if (message.key) hash_field(*message.key);
  }
  return finish_hash();
}

// The lengths keep one field from running into the next.
void Envelope::start_hash(const Message& message) {
  fmt::memory_buffer fields;
  fmt::format_to(std::back_inserter(fields), "{}:{}{}:{}{}:{}", source_.size(), source_, message.topic.size(),
                 message.topic, message.resend, message.id);
  require(EVP_DigestInit_ex2(hash_.get(), nullptr, nullptr) == 1 &&
          EVP_DigestUpdate(hash_.get(), fields.data(), fields.size()) == 1);
}

void Envelope::hash_field(std::string_view field) {
  const fmt::format_int length(field.size());
  // The length is hashed with the NUL that ends it.
  require(EVP_DigestUpdate(hash_.get(), length.c_str(), length.size() + 1) == 1 &&
          EVP_DigestUpdate(hash_.get(), field.data(), field.size()) == 1);
}

std::string Envelope::finish_hash() {
  unsigned char digest[EVP_MAX_MD_SIZE];
  require(EVP_DigestFinal_ex(hash_.get(), digest, nullptr) == 1);
  return to_base64({reinterpret_cast<const char*>(digest), deduplication_id_bytes});
}

void Envelope::add_headers(natsMsg* copy, const Message& message, std::string_view deduplication_id) {
  const auto add = [&](std::string_view name, std::string_view value) {
    name_ = name;
    value_ = value;
    require(natsMsgHeader_Add(copy, name_.c_str(), value_.c_str()) == NATS_OK);
  };
  add("Nats-Msg-Id", deduplication_id);
  for_each_header(message, add);
}

void Envelope::add_batch_headers(natsMsg* copy, const std::string& batch, std::size_t place, bool is_last) {
  require(natsMsgHeader_Add(copy, "Nats-Batch-Id", batch.c_str()) == NATS_OK &&
          natsMsgHeader_Add(copy, "Nats-Batch-Sequence", std::to_string(place).c_str()) == NATS_OK &&
          (!is_last || natsMsgHeader_Add(copy, "Nats-Batch-Commit", "1") == NATS_OK));
}

}  // namespace outferry::nats

#include "sinks/common/event_json.hpp"

#include "support/encoding.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

using namespace std::string_view_literals;

void append_payload(std::string& out, std::optional<std::string_view> payload, JsonValidator& validator) {
  if (!payload) {
    out += R"(,"tombstone":true,"payload":null)"sv;
  } else if (validator.accepts(*payload)) {
    out += R"(,"payload":)"sv;
    out += *payload;
  } else {
    out += R"(,"payload_base64":")"sv;
    append_base64(out, *payload);
    out += '"';
  }
}

void append_text_field(std::string& out, std::string_view opening, std::string_view text) {
  out += opening;
  append_json_string(out, text);
}

void append_headers(std::string& out, std::span<const Header> headers) {
  auto opening = R"(,"headers":{)"sv;
  for (const auto& header : headers) {
    append_text_field(out, opening, header.name);
    append_text_field(out, ":", header.value);
    opening = ",";
  }
  out += '}';
}

}  // namespace

void append_event_json(std::string& out, const Message& message, JsonValidator& validator) {
  append_text_field(out, R"({"id":)", message.id);
  append_text_field(out, R"(,"topic":)", message.topic);
  if (message.key) {
    append_text_field(out, R"(,"key":)", *message.key);
  } else {
    out += R"(,"key":null)"sv;
  }
  if (!message.type.empty()) append_text_field(out, R"(,"type":)", message.type);
  if (!message.content_type.empty()) append_text_field(out, R"(,"content_type":)", message.content_type);
  if (message.created_at) {
    out += R"(,"created_at":")"sv;
    append_rfc3339(out, *message.created_at);
    out += '"';
  }
  if (!message.headers.empty()) append_headers(out, message.headers);
  append_payload(out, message.payload, validator);
  out += '}';
}

}  // namespace outferry

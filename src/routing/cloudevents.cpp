#include "routing/cloudevents.hpp"

#include <algorithm>
#include <utility>

#include "support/encoding.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

bool is_json_media_type(std::string_view content_type) {
  const auto media_type = lowercase(trim(content_type.substr(0, content_type.find(';'))));
  return media_type.empty() || media_type.ends_with("/json") || media_type.ends_with("+json");
}

bool is_plain_in_header(unsigned char byte) {
  return byte > ' ' && byte < 0x7F && byte != '"' && byte != '%';
}

}  // namespace

CloudEventsEncoder::CloudEventsEncoder(CloudEventsBinding binding, std::string source)
    : binding_(binding), source_(std::move(source)) {}

bool CloudEventsEncoder::is_attribute(const Header& header) const {
  return lowercase(header.name).starts_with(lowercase(binding_.prefix));
}

const std::vector<Header>& CloudEventsEncoder::attributes_of(const Message& message) {
  attributes_ = {{"specversion", "1.0"},
                 {"id", message.id},
                 {"source", source_},
                 {"type", message.type.empty() ? message.topic : message.type}};
  if (message.created_at) {
    time_ = rfc3339(*message.created_at);
    attributes_.push_back({"time", time_});
  }
  if (!message.key.value_or("").empty()) {
    attributes_.push_back({"subject", *message.key});
    attributes_.push_back({"partitionkey", *message.key});
  }
  return attributes_;
}

void CloudEventsEncoder::to_binary(Message& message, std::vector<Header>& headers, Batch& owner) {
  const auto add = [&](std::string_view name, std::string_view value) {
    headers.push_back({owner.keep(scratch_.assign(binding_.prefix).append(name)),
                       binding_.percent_encoded ? owner.keep(percent_encode(value, is_plain_in_header))
                                                : owner.keep(value)});
  };
  for (const auto& [name, value] : attributes_of(message)) add(name, value);
  if (binding_.content_type_is_attribute && !message.content_type.empty()) {
    add("datacontenttype", std::exchange(message.content_type, {}));
  }
}

void CloudEventsEncoder::to_structured(Message& message, const std::vector<Header>& headers, Batch& owner) {
  std::string& envelope = scratch_.assign("{");
  const auto add = [&](std::string_view name, std::string_view value) {
    append_json_string(envelope, name);
    append_json_string(envelope += ':', value);
    envelope += ',';
  };
  for (const auto& [name, value] : attributes_of(message)) add(name, value);
  for (const std::string_view extension : {"traceparent", "tracestate"}) {
    const auto found = std::ranges::find(headers, extension, &Header::name);
    if (found != headers.end()) add(extension, found->value);
  }
  if (!message.content_type.empty()) add("datacontenttype", message.content_type);

  if (!message.payload) {
    envelope.pop_back();
  } else if (is_json_media_type(message.content_type) && validator_.accepts(*message.payload)) {
    envelope.append("\"data\":").append(*message.payload);
  } else {
    append_base64(envelope += R"("data_base64":")", *message.payload);
    envelope += '"';
  }
  message.payload = owner.keep(envelope += '}');
  message.content_type = "application/cloudevents+json; charset=utf-8";
}

}  // namespace outferry

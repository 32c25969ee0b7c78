#include "tracing/otlp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "support/encoding.hpp"
#include "support/json_object.hpp"
#include "support/protobuf_writer.hpp"

namespace outferry::tracing {
namespace {

// A field of a message in opentelemetry-proto's trace.proto, common.proto or resource.proto.
struct Field {
  unsigned number;
  std::string_view json_name;
};

constexpr int producer_kind = 4;
constexpr int error_status = 2;

class ProtobufWriter {
 public:
  void text(Field field, std::string_view bytes) { protobuf::append_bytes(out_, field.number, bytes); }
  void id(Field field, std::string_view bytes) { text(field, bytes); }
  void integer(Field field, std::int64_t number) {
    protobuf::append_tag(out_, field.number, protobuf::variable_width);
    protobuf::append_varint(out_, static_cast<std::uint64_t>(number));
  }
  void enumeration(Field field, int number) { integer(field, number); }
  void real(Field field, double number) { fixed(field, std::bit_cast<std::uint64_t>(number)); }
  void fixed(Field field, std::uint64_t bits) {
    protobuf::append_tag(out_, field.number, protobuf::eight_bytes);
    for (int shift = 0; shift < 64; shift += 8) out_ += static_cast<char>(bits >> shift);
  }
  void message(Field field, ProtobufWriter inner) { text(field, std::move(inner).finish()); }
  void messages(Field field, std::vector<ProtobufWriter> inner) {
    for (auto& each : inner) message(field, std::move(each));
  }
  std::string finish() && { return std::move(out_); }

 private:
  std::string out_;
};

// OTLP's JSON has ids in hex, and 64-bit integers as strings.
class JsonWriter {
 public:
  void text(Field field, std::string_view value) { object_.add_text(field.json_name, value); }
  void id(Field field, std::string_view bytes) { text(field, to_hex(bytes)); }
  void integer(Field field, std::int64_t number) { text(field, std::to_string(number)); }
  void enumeration(Field field, int number) { object_.add(field.json_name) += std::to_string(number); }
  void real(Field field, double number) { object_.add(field.json_name) += fmt::to_string(number); }
  void fixed(Field field, std::uint64_t number) { text(field, std::to_string(number)); }
  void message(Field field, JsonWriter inner) { object_.add(field.json_name) += std::move(inner).finish(); }
  void messages(Field field, std::vector<JsonWriter> inner) {
    std::string& out = object_.add(field.json_name) += '[';
    for (auto& each : inner) out.append(out.ends_with('[') ? "" : ",").append(std::move(each).finish());
    out += ']';
  }
  std::string finish() && { return std::move(object_).finish(); }

 private:
  JsonObject object_;
};

std::uint64_t nanoseconds_of(Timestamp time) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(time.time_since_epoch().count(), 0)) * 1000;
}

template <typename Writer>
std::vector<Writer> write_attributes(const std::vector<Attribute>& attributes) {
  std::vector<Writer> written;
  for (const Attribute& attribute : attributes) {
    Writer value;
    if (const auto* text = std::get_if<std::string>(&attribute.value)) value.text({1, "stringValue"}, *text);
    if (const auto* number = std::get_if<std::int64_t>(&attribute.value))
      value.integer({3, "intValue"}, *number);
    if (const auto* number = std::get_if<double>(&attribute.value)) value.real({4, "doubleValue"}, *number);
    Writer& pair = written.emplace_back();
    pair.text({1, "key"}, attribute.name);
    pair.message({2, "value"}, std::move(value));
  }
  return written;
}

template <typename Writer>
Writer write_span(const Span& span) {
  Writer out;
  out.id({1, "traceId"}, span.trace_id);
  out.id({2, "spanId"}, span.id);
  if (!span.trace_state.empty()) out.text({3, "traceState"}, span.trace_state);
  if (!span.parent_id.empty()) out.id({4, "parentSpanId"}, span.parent_id);
  out.text({5, "name"}, span.name);
  out.enumeration({6, "kind"}, producer_kind);
  out.fixed({7, "startTimeUnixNano"}, nanoseconds_of(span.start));
  out.fixed({8, "endTimeUnixNano"}, nanoseconds_of(span.end));
  out.messages({9, "attributes"}, write_attributes<Writer>(span.attributes));
  if (span.sent_at) {
    std::vector<Writer> events(1);
    events[0].fixed({1, "timeUnixNano"}, nanoseconds_of(*span.sent_at));
    events[0].text({2, "name"}, "left the outbox");
    out.messages({11, "events"}, std::move(events));
  }
  if (span.error) {
    Writer status;
    status.text({2, "message"}, *span.error);
    status.enumeration({3, "code"}, error_status);
    out.message({15, "status"}, std::move(status));
  }
  return out;
}

template <typename Writer>
std::string write_request(const Settings& settings, std::span<const Span> spans) {
  std::vector<Attribute> attributes;
  attributes.reserve(settings.resource.size());
  for (const auto& [name, value] : settings.resource) attributes.push_back({name, value});
  Writer resource;
  resource.messages({1, "attributes"}, write_attributes<Writer>(attributes));
  Writer scope;
  scope.text({1, "name"}, "outferry");
  std::vector<Writer> written;
  written.reserve(spans.size());
  for (const Span& span : spans) written.push_back(write_span<Writer>(span));

  std::vector<Writer> of_scope(1);
  of_scope[0].message({1, "scope"}, std::move(scope));
  of_scope[0].messages({2, "spans"}, std::move(written));
  std::vector<Writer> of_resource(1);
  of_resource[0].message({1, "resource"}, std::move(resource));
  of_resource[0].messages({2, "scopeSpans"}, std::move(of_scope));
  Writer request;
  request.messages({1, "resourceSpans"}, std::move(of_resource));
  return std::move(request).finish();
}

}  // namespace

std::string encode_request(const Settings& settings, std::span<const Span> spans) {
  return settings.as_json ? write_request<JsonWriter>(settings, spans)
                          : write_request<ProtobufWriter>(settings, spans);
}

}  // namespace outferry::tracing

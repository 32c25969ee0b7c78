#include "history/archive_line.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <deque>
#include <new>
#include <utility>

#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::history {
namespace {

constexpr std::int64_t version = 1;
// A line's numbers and punctuation take far less than this, as do the names of its fields.
constexpr std::int64_t max_framing_bytes = 1024;
constexpr std::int64_t largest_stored_event = std::int64_t{1} << 30;

void append_field(std::string& out, std::string_view name, std::optional<std::string_view> bytes) {
  out.append(",\"").append(name);
  if (!bytes) {
    out += R"(":null)";
  } else if (is_utf8(*bytes)) {
    append_json_string(out += R"(":)", *bytes);
  } else {
    append_base64(out += R"(_base64":")", *bytes);
    out += '"';
  }
}

std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

// A long value is written as base64, since nothing can tell from its first piece whether it is all UTF-8.
void write_field_in_pieces(const Record& record, std::string_view field, const ReadPiece& read_piece,
                           const std::function<void(std::string_view)>& write) {
  // A multiple of three bytes, so that the pieces' base64 can be joined.
  constexpr std::int64_t piece_bytes = 6 << 20;
  auto piece = read_piece(record, {field, 0, piece_bytes});
  if (!piece || std::ssize(*piece) < piece_bytes) {
    std::string whole;
    append_field(whole, field, piece);
    return write(whole);
  }
  write(fmt::format(R"(,"{}_base64":")", field));
  for (std::int64_t offset = piece_bytes; piece && !piece->empty(); offset += piece_bytes) {
    write(to_base64(*piece));
    piece = read_piece(record, {field, offset, piece_bytes});
  }
  write("\"");
}

}  // namespace

void write_archive_line(const Record& record, const ReadPiece& read_piece,
                        const std::function<void(std::string_view)>& write) {
  std::string out;
  out.reserve(record.bytes() + max_framing_bytes);
  out.append(R"({"version":)")
      .append(std::to_string(version))
      .append(R"(,"seq":)")
      .append(std::to_string(record.seq));
  append_rfc3339(out += R"(,"created_at":")", record.created_at);
  out += '"';
  append_field(out, "id", record.id);
  append_field(out, "topic", record.topic);
  append_field(out, "key", record.key);
  append_field(out, "type", unless_empty(record.type));
  append_field(out, "content_type", unless_empty(record.content_type));
  if (record.oversize == 0) {
    append_field(out, "headers", unless_empty(record.headers));
    append_field(out, "payload", record.payload);
  } else {
    write(std::exchange(out, ""));
    for (const auto* field : {"headers", "payload"}) write_field_in_pieces(record, field, read_piece, write);
  }
  write(out += "}\n");
}

void ArchiveLineAssembler::append(std::string_view piece) {
  for (const char c : piece) {
    if (!string_) {
      if (++bytes_outside_strings_ > max_framing_bytes) throw Error("it is not an archived event");
      line_ += c;
      if (c == '"') begin_string();
    } else if (c == '"' && !string_->is_escaped) {
      line_ += c;
      string_.reset();
    } else {
      add_to_string(c);
    }
  }
  if (event_bytes() > largest_stored_event) throw Error("it has no end");
}

void ArchiveLineAssembler::begin_string() {
  constexpr std::array contents{R"("payload":")", R"("payload_base64":")", R"("headers":")",
                                R"("headers_base64":")"};
  const bool is_content =
      std::ranges::any_of(contents, [&](const char* name) { return line_.ends_with(name); });
  string_ = OpenString{line_.size(), is_content, line_.ends_with(R"(_base64":")")};
}

void ArchiveLineAssembler::add_to_string(char c) {
  OpenString& string = *string_;
  if (string.hex_digits_left > 0) {
    --string.hex_digits_left;
  } else if (!string.is_escaped) {
    quarter_bytes_ += string.is_base64 ? 3 : 4;
  } else if (c == 'u') {
    string.hex_digits_left = 4;
  }
  string.is_escaped = !string.is_escaped && c == '\\';
  if (string.is_dropped) return;
  line_ += c;
  if (event_bytes() <= max_event_bytes_ + max_framing_bytes) return;
  if (string.is_content) {
    line_.resize(string.start);
    string.is_dropped = has_dropped_ = true;
  } else if (line_.size() - string.start > max_framing_bytes) {
    throw Error("its id, topic, key and types are over {} bytes", max_event_bytes_);
  }
}

std::string ArchiveLineAssembler::finish() && {
  if (has_dropped_ && line_.ends_with('}'))
    line_.insert(line_.size() - 1, fmt::format(R"(,"oversize":{})", event_bytes()));
  return std::move(line_);
}

struct ArchiveLineParser::State {
  simdjson::dom::parser parser;
  std::deque<std::string> decoded;

  std::optional<std::string_view> field(simdjson::dom::object object, std::string_view name) {
    simdjson::dom::element value;
    if (object[name].get(value) == simdjson::SUCCESS) {
      return value.is_null() ? std::nullopt : std::optional(std::string_view(value));
    }
    auto bytes = from_base64(std::string_view(object[std::string(name) + "_base64"]));
    if (!bytes) throw Error("its {} is not base64", name);
    return decoded.emplace_back(std::move(*bytes));
  }
};

ArchiveLineParser::ArchiveLineParser() : state_(std::make_unique<State>()) {}
ArchiveLineParser::~ArchiveLineParser() = default;

Record ArchiveLineParser::parse(std::string_view line) try {
  state_->decoded.clear();
  const simdjson::dom::object object = state_->parser.parse(line.data(), line.size());
  if (const std::int64_t found = object["version"]; found != version) {
    throw Error("its format is version {}, and this outferry reads version {}", found, version);
  }
  const auto created_at = parse_timestamp(std::string_view(object["created_at"]));
  if (!created_at) throw Error("its created_at is not a time");
  const auto text = [&](std::string_view name) { return state_->field(object, name).value_or(""); };
  std::int64_t oversize = 0;
  if (object["oversize"].get(oversize) != simdjson::SUCCESS) oversize = 0;
  return {.id = text("id"),
          .topic = text("topic"),
          .key = state_->field(object, "key"),
          .payload = state_->field(object, "payload"),
          .type = text("type"),
          .content_type = text("content_type"),
          .headers = text("headers"),
          .created_at = *created_at,
          .seq = object["seq"],
          .oversize = oversize};
} catch (const simdjson::simdjson_error& error) {
  if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
  throw Error("it is not an archived event");
}

}  // namespace outferry::history

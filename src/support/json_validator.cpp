#include "support/json_validator.hpp"

#include <simdjson.h>

#include <new>
#include <string>

namespace outferry {
namespace {

// The parser is replaced after a larger text, since its buffers are several times the size of the largest
// that it has seen.
constexpr std::size_t max_kept_bytes = 1 << 20;

// simdjson refuses numbers that fit no machine type, though JSON allows them. Cutting every run of digits
// to two makes them fit, and keeps a malformed number malformed.
void shorten_numbers(std::string& text) {
  bool in_string = false;
  bool escaped = false;
  std::size_t digits = 0;
  std::size_t kept = 0;
  for (const char c : text) {
    digits = !in_string && c >= '0' && c <= '9' ? digits + 1 : 0;
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && c == '\\' && !escaped;
    if (digits <= 2) text[kept++] = c;
  }
  text.resize(kept);
}

}  // namespace

struct JsonValidator::State {
  simdjson::dom::parser parser;
  std::string copy;

  bool parses() {
    const auto size = copy.size();
    copy.append(simdjson::SIMDJSON_PADDING, ' ');
    const auto error = parser.parse(copy.data(), size, false).error();
    copy.resize(size);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    return error == simdjson::SUCCESS;
  }
};

JsonValidator::JsonValidator() : state_(std::make_unique<State>()) {}
JsonValidator::~JsonValidator() = default;

bool JsonValidator::accepts(std::string_view bytes) {
  // Some versions of simdjson overlook a byte order mark, or a NUL after a value.
  if (bytes.starts_with('\xEF') || bytes.find('\0') != std::string_view::npos) return false;
  state_->copy = bytes;
  bool is_valid = state_->parses();
  if (!is_valid) {
    shorten_numbers(state_->copy);
    is_valid = state_->parses();
  }
  if (bytes.size() > max_kept_bytes) state_ = std::make_unique<State>();
  return is_valid;
}

}  // namespace outferry

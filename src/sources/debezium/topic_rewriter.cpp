#include "sources/debezium/topic_rewriter.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <utility>
#include <vector>

#include "support/error.hpp"
#include "support/handle.hpp"
#include "support/text.hpp"

namespace outferry::debezium {
namespace {

using Code = Handle<pcre2_code, pcre2_code_free>;

constexpr std::size_t max_topic_bytes = 65535;

PCRE2_SPTR bytes_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string explain(int error) {
  std::array<PCRE2_UCHAR, 200> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

Code compile(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  Code code(pcre2_compile(bytes_of(pattern), pattern.size(), PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                          &error, &offset, nullptr));
  if (!code) throw ConfigError("debezium.route.topic.regex is no regular expression: {}", explain(error));
  return code;
}

// Returns a negative error code on failure.
int substitute(const Code& code, std::string_view value, std::string_view replacement, std::string& result) {
  static thread_local std::vector<PCRE2_UCHAR> buffer(max_topic_bytes + 1);
  PCRE2_SIZE size = buffer.size();
  const int outcome = pcre2_substitute(
      code.get(), bytes_of(value), value.size(), 0, PCRE2_SUBSTITUTE_EXTENDED | PCRE2_SUBSTITUTE_UNSET_EMPTY,
      nullptr, nullptr, bytes_of(replacement), replacement.size(), buffer.data(), &size);
  result.assign(reinterpret_cast<const char*>(buffer.data()), outcome < 0 ? 0 : size);
  return outcome;
}

}  // namespace

struct TopicRewriter::State {
  Code code;
};

TopicRewriter::TopicRewriter(const std::string& pattern, std::string replacement)
    : state_(std::make_unique<State>(State{compile(pattern)})), replacement_(std::move(replacement)) {
  // The replacement is tested against the same groups with an empty alternative, since PCRE reads a
  // replacement only on a match.
  if (const int outcome = substitute(compile("|" + pattern), "", replacement_, last_topic_); outcome < 0) {
    throw ConfigError("debezium.route.topic.replacement \"{}\" does not fit the regular expression: {}",
                      printable(replacement_), explain(outcome));
  }
  substitute(state_->code, last_value_, replacement_, last_topic_);
}

TopicRewriter::~TopicRewriter() = default;

const std::string& TopicRewriter::rewrite(std::string_view value) {
  if (value != last_value_) substitute(state_->code, last_value_ = value, replacement_, last_topic_);
  return last_topic_;
}

}  // namespace outferry::debezium

#include "store/error_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

// A longer word after "error" is an id, such as a UUID.
constexpr std::size_t max_code_bytes = 16;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_alphanumeric(char c) {
  return is_digit(c) || is_capital(c) || (c >= 'a' && c <= 'z') || static_cast<unsigned char>(c) >= 0x80;
}

// Letters and digits, with any of -_.@ between them.
std::string_view first_word(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size() && is_alphanumeric(text[end])) {
    ++end;
    const bool is_joined = end + 1 < text.size() && is_alphanumeric(text[end + 1]) &&
                           std::string_view("-_.@").find(text[end]) != std::string_view::npos;
    if (is_joined) ++end;
  }
  return text.substr(0, end);
}

bool announces_code(std::string_view word) {
  constexpr std::array<std::string_view, 9> endings{"http",  "status", "code",     "error",   "err",
                                                    "errno", "state",  "answered", "returned"};
  const auto lower = lowercase(word);
  return std::ranges::any_of(endings, [&](std::string_view ending) { return lower.ends_with(ending); });
}

// Such as E1234, ERR_42 or ORA-00942.
bool has_form_of_code(std::string_view word) {
  const auto letters = word.substr(0, word.find_first_of("0123456789_-"));
  return letters == "E" || letters == "ERR" || letters == "ERROR" || letters == "ORA";
}

// Such as the number in "404 NOT_FOUND" or "503 Service Unavailable".
bool is_status(std::string_view word, std::string_view rest) {
  return word.size() == 3 && std::ranges::all_of(word, is_digit) && word[0] >= '2' && word[0] <= '5' &&
         rest.size() > 1 && rest[0] == ' ' && is_capital(rest[1]);
}

}  // namespace

std::string error_pattern(std::string_view error, const Record& event) {
  std::string pattern;
  std::string_view previous;
  while (!error.empty()) {
    const auto word = first_word(error);
    if (word.empty()) {
      pattern += error.front();
      error.remove_prefix(1);
      continue;
    }
    error.remove_prefix(word.size());
    const bool is_own = word == event.id || word == event.key;
    bool is_id = is_own || word.find('@') != std::string_view::npos;
    if (std::ranges::any_of(word, is_digit) && word.size() <= max_code_bytes) {
      const bool is_number = std::ranges::all_of(word, is_digit);
      const bool is_code = announces_code(previous) || has_form_of_code(word) || is_status(word, error);
      is_id = !is_code || (is_id && !is_number);
    } else {
      is_id = is_id || std::ranges::any_of(word, is_digit);
    }
    pattern += is_id ? "*" : word;
    previous = word;
  }
  return pattern;
}

std::string group_id(std::string_view topic, std::string_view type, std::string_view pattern) {
  return to_hex(
      sha256(fmt::format("{} {} {}{}{}", topic.size(), type.size(), topic, type, pattern)).substr(0, 6));
}

}  // namespace outferry

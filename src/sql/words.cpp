#include "sql/words.hpp"

#include <algorithm>
#include <cctype>

namespace outferry::sql {
namespace {

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '"';
}

// Where the next item begins. An item is one character, or all from a quote to its partner.
std::size_t after_item(std::string_view text, std::size_t at) {
  if (text[at] != '\'' && text[at] != '"') return at + 1;
  return std::min(text.find(text[at], at + 1), text.size() - 1) + 1;
}

}  // namespace

std::vector<Word> words_of(std::string_view statement) {
  std::vector<Word> words;
  int depth = 0;
  for (std::size_t at = 0; at < statement.size();) {
    const std::size_t first = at;
    while (at < statement.size() && is_in_word(statement[at])) at = after_item(statement, at);
    if (at > first) {
      words.push_back({statement.substr(first, at - first), depth});
      continue;
    }
    if (statement[at] == '(') ++depth;
    if (statement[at] == ')') --depth;
    at = after_item(statement, at);
  }
  return words;
}

}  // namespace outferry::sql

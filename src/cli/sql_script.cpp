#include "cli/sql_script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <iterator>

#include "support/text.hpp"

namespace outferry::cli {
namespace {

constexpr std::string_view part_heading = "-- outferry: ";

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::size_t end_of_word(std::string_view text, std::size_t at) {
  while (at < text.size() && is_in_word(text[at])) ++at;
  return at;
}

// The $tag$ that the text starts with, or nothing.
std::string_view dollar_tag(std::string_view text) {
  if (!text.starts_with('$')) return {};
  const std::size_t end = end_of_word(text, 1);
  return text.substr(end).starts_with('$') ? text.substr(0, end + 1) : std::string_view();
}

// The comment, quoted text, word or single character that the text starts with. The text must not be empty.
std::string_view first_token(std::string_view text) {
  if (text.starts_with("--")) return text.substr(0, text.find('\n'));
  const bool is_quoted = text[0] == '\'' || text[0] == '"' || text[0] == '`';
  const std::string_view quote = is_quoted ? text.substr(0, 1) : dollar_tag(text);
  if (quote.empty()) return text.substr(0, std::max<std::size_t>(end_of_word(text, 0), 1));
  const std::size_t closing = text.find(quote, quote.size());
  return closing == std::string_view::npos ? text : text.substr(0, closing + quote.size());
}

}  // namespace

std::vector<ScriptPart> split_script(std::string_view script, std::string_view first_name) {
  std::vector<ScriptPart> parts;
  std::size_t statement_start = 0;
  int open_blocks = 0;  // A semicolon inside BEGIN ... END belongs to a SQLite trigger.
  for (std::size_t at = 0; at < script.size();) {
    const std::string_view token = first_token(script.substr(at));
    const std::size_t next = at + token.size();
    if (token.starts_with(part_heading)) {
      parts.push_back({token.substr(part_heading.size()), {}});
      statement_start = next;
    } else if (token == ";" && open_blocks == 0) {
      if (parts.empty()) parts.push_back({first_name, {}});
      parts.back().statements.push_back(trim(script.substr(statement_start, at - statement_start)));
      statement_start = next;
    } else if (const std::string word = lowercase(token); word == "begin" || word == "case") {
      ++open_blocks;
    } else if (word == "end") {
      --open_blocks;
    }
    at = next;
  }
  return parts;
}

std::string hide_semicolons(std::string_view statement) {
  std::string result;
  while (!statement.empty()) {
    const std::string_view token = first_token(statement);
    if (const std::size_t tag_size = dollar_tag(token).size(); tag_size > 0) {
      const std::string_view content = token.substr(tag_size, token.size() - 2 * tag_size);
      result += fmt::format("E{}", fmt::join(split(enclosed(doubling(content, '\\'), '\''), ';'), "\\x3B"));
    } else if (token.starts_with("--")) {
      std::ranges::replace_copy(token, std::back_inserter(result), ';', ',');
    } else {
      result += token;
    }
    statement.remove_prefix(token.size());
  }
  return result;
}

}  // namespace outferry::cli

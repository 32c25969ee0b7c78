#include "databases/mysql/same_server.hpp"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>
#include <set>

#include "sql/words.hpp"

namespace outferry::mysql {
namespace {

// EXP() of this overflows, and the error quotes the expression.
constexpr std::string_view exponent = "1869968486";

}  // namespace

// The condition needs no parentheses around the statement's own: it is never false.
std::string only_on_server(std::string statement, std::int64_t number) {
  static const std::set<std::string_view> after_where{"GROUP", "HAVING", "ORDER", "LIMIT", "FOR", "UNION"};
  const auto words = sql::words_of(statement);
  if (words.empty() || words.front().text != "SELECT") return statement;
  const auto condition = fmt::format("EXP({} * ({} <> {})) > 0", exponent, server_number, number);
  bool has_table = false;
  for (const sql::Word& word : words) {
    if (word.depth > 0) continue;
    const std::size_t at = word.text.data() - statement.data();
    if (word.text == "WHERE") return statement.insert(at + word.text.size(), " " + condition + " AND");
    if (has_table && after_where.contains(word.text)) return statement.insert(at, "WHERE " + condition + " ");
    has_table |= word.text == "FROM";
  }
  if (has_table) return statement + " WHERE " + condition;
  const bool has_subquery =
      std::ranges::any_of(words, [](const sql::Word& word) { return word.text == "FROM"; });
  return has_subquery ? statement + " FROM DUAL WHERE " + condition : statement;
}

bool is_from_other_server(unsigned code, std::string_view message) {
  return code == ER_DATA_OUT_OF_RANGE && message.find(exponent) != std::string_view::npos;
}

}  // namespace outferry::mysql

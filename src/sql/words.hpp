#pragma once

#include <string_view>
#include <vector>

namespace outferry::sql {

// A keyword, a number or a name. A name keeps its double quotes, and the parts that dots join are one word.
struct Word {
  std::string_view text;
  int depth;  // of parentheses
};

// The words of one of outferry's own statements, without those in its string literals. Such a statement has
// no comments, and doubles a quote that is inside a literal or a name.
std::vector<Word> words_of(std::string_view statement);

}  // namespace outferry::sql

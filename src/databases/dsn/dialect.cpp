#include "databases/dsn/dialect.hpp"

#include "support/text.hpp"

namespace outferry::dsn {

std::string fold(std::string_view text) {
  auto folded = lowercase(trim(text));
  std::erase_if(folded, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  if (folded == "1" || folded == "yes" || folded == "on") return "true";
  if (folded == "0" || folded == "no" || folded == "off") return "false";
  return folded;
}

const Rule* Dialect::find_rule(std::string_view parameter, const ConnectionString& within) const {
  const auto typed = fold(parameter);
  const auto form = within.syntax == Syntax::jdbc ? "jdbc:" + within.scheme : "";
  for (const Rule& rule : rules) {
    if (!form.starts_with(rule.only_in)) continue;
    for (const auto known : split(rule.names, ' ')) {
      if (known.ends_with('*') ? typed.starts_with(fold(known.substr(0, known.size() - 1)))
                               : typed == fold(known)) {
        return &rule;
      }
    }
  }
  return nullptr;
}

}  // namespace outferry::dsn

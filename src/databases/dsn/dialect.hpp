#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "databases/dsn/connection_string.hpp"

namespace outferry::dsn {

// What to do with some parameters. The lists in a rule are separated by blanks. Names and values match
// whatever their letter case, blanks, hyphens and underscores, and `true` and `false` match 1, yes and on,
// and their opposites.
struct Rule {
  enum class Action : std::uint8_t { honour, ignore, refuse };

  Action action;
  std::string_view names;   // a final * matches any ending
  std::string_view target;  // the name under which the adapter finds an honoured parameter
  std::string_view values;  // see honoured(), ignored_unless() and refused()
  std::string_view advice;  // ends the sentence that refuses a parameter
  std::string_view only_in;

  // Limits the rule to JDBC URLs that start with this text.
  constexpr Rule in(std::string_view jdbc_prefix) const {
    Rule limited = *this;
    limited.only_in = jdbc_prefix;
    return limited;
  }
};

// `values` lists all that may be typed, each as "typed|synonym=meant". A value that means "-" has no effect.
// With no list, any value is taken as it is.
constexpr Rule honoured(std::string_view names, std::string_view target, std::string_view values = {}) {
  return {.action = Rule::Action::honour, .names = names, .target = target, .values = values};
}

// For what concerns only the application's pool or driver. Never for a parameter that adds security.
constexpr Rule ignored(std::string_view names) { return {.action = Rule::Action::ignore, .names = names}; }

// Like ignored(), but refuses a value that has `word` in it, in any letter case.
constexpr Rule ignored_unless(std::string_view names, std::string_view word, std::string_view advice) {
  return {.action = Rule::Action::ignore, .names = names, .values = word, .advice = advice};
}

// `harmless` lists the values that ask for what outferry does anyway.
constexpr Rule refused(std::string_view names, std::string_view advice, std::string_view harmless = {}) {
  return {.action = Rule::Action::refuse, .names = names, .values = harmless, .advice = advice};
}

// How one database's addresses are written.
struct Dialect {
  enum class Urls : std::uint8_t {
    libpq,    // a stray % is an error, and # is an ordinary character
    generic,  // a stray % is an ordinary character, and # starts a fragment
    file,     // see ConnectionString::location
  };

  std::string_view name;
  std::vector<std::string_view> schemes;  // lower case, without the colon; the usual one is first
  Urls urls;
  std::optional<Syntax> own_syntax;  // one that has no scheme, and that only this database's drivers use
  std::vector<Rule> rules;           // the first that matches a name applies
  // Tell this database from others in a string that has no scheme. Each list has names or name=value, and
  // outweighs those after it. The last is a mere habit, so a choice that rests on it is reported.
  std::array<std::string_view, 3> hints;

  // The rule for a parameter of this string, or null.
  const Rule* find_rule(std::string_view parameter, const ConnectionString& within) const;
};

// The form in which names and values are compared.
std::string fold(std::string_view text);

}  // namespace outferry::dsn

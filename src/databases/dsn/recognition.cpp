#include "databases/dsn/recognition.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "databases/dsn/pair_syntax.hpp"
#include "databases/dsn/url_syntax.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::dsn {
namespace {

using Dialects = std::span<const Dialect* const>;

std::string_view without_quotes(std::string_view text) {
  text = trim(text);
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::string usual_schemes(Dialects dialects) {
  std::vector<std::string_view> schemes;
  for (const Dialect* dialect : dialects) schemes.push_back(dialect->schemes.front());
  return fmt::format("{}:", fmt::join(schemes, ":, "));
}

[[noreturn]] void refuse_unrecognized(Dialects dialects) {
  throw ConfigError("the database must be a connection string, or a URL that starts with one of: {}",
                    usual_schemes(dialects));
}

// The evidence that some pairs are meant for a database, from the weightiest: how many of the names it knows,
// whether the syntax is its own, and how many of each list of hints are met.
using Evidence = std::array<std::ptrdiff_t, 5>;

Evidence weigh(const ConnectionString& pairs, const Dialect& dialect) {
  const auto count = [&](auto is_met) { return std::ranges::count_if(pairs.parameters, is_met); };
  const auto count_hints = [&](std::string_view hints) {
    return count([&](const Parameter& pair) {
      return std::ranges::any_of(split(hints, ' '), [&](std::string_view hint) {
        return fold(hint) == fold(pair.name) || fold(hint) == fold(pair.name + "=" + pair.value);
      });
    });
  };
  return {count([&](const Parameter& pair) { return dialect.find_rule(pair.name, pairs) != nullptr; }),
          dialect.own_syntax == pairs.syntax ? 1 : 0, count_hints(dialect.hints[0]),
          count_hints(dialect.hints[1]), count_hints(dialect.hints[2])};
}

Recognized recognize_pairs(std::string_view text, Dialects dialects) {
  Recognized found{.connection_string = split_pairs(text)};
  std::vector<Evidence> evidence;
  for (const Dialect* dialect : dialects) evidence.push_back(weigh(found.connection_string, *dialect));
  found.dialect = std::ranges::max_element(evidence) - evidence.begin();
  const Evidence best = evidence[found.dialect];
  if (best[0] == 0) refuse_unrecognized(dialects);
  std::vector<const Dialect*> as_likely;  // but for habits
  for (std::size_t i = 0; i < dialects.size(); ++i) {
    if (std::equal(best.begin(), best.end() - 1, evidence[i].begin())) as_likely.push_back(dialects[i]);
  }
  if (std::ranges::count(evidence, best) > 1) {
    throw ConfigError(
        "cannot tell which database the connection string is for; put one of these before it: {}",
        usual_schemes(as_likely));
  }
  if (as_likely.size() > 1) {
    found.notes.push_back(
        fmt::format("taking the connection string for {}; to say which database it is for, put one of these "
                    "before it: {}",
                    dialects[found.dialect]->name, usual_schemes(as_likely)));
  }
  return found;
}

UrlStyle style_of(const ConnectionString& url, const Dialect& dialect) {
  // MariaDB's JDBC driver decodes nothing, and the others decode as a web form is decoded.
  if (url.syntax == Syntax::jdbc)
    return url.scheme == "mariadb" ? UrlStyle{Escapes::none, Escapes::none}
                                   : UrlStyle{Escapes::form, Escapes::form};
  // Only SQLAlchemy names a driver.
  if (!url.driver.empty()) return {Escapes::lenient, Escapes::form, true};
  const auto escapes = dialect.urls == Dialect::Urls::libpq ? Escapes::strict : Escapes::lenient;
  return {escapes, escapes};
}

// A driver that wraps another for failover or tracing puts its name first, as in jdbc:p6spy:mysql://host/db.
std::string_view without_jdbc_wrapper(std::string_view jdbc_rest) {
  for (const std::string_view wrapper : {"aws-wrapper:", "p6spy:", "log4jdbc:", "otel:", "tracing:"}) {
    if (jdbc_rest.starts_with(wrapper)) return jdbc_rest.substr(wrapper.size());
  }
  return jdbc_rest;
}

// JDBC has jdbc:mysql:loadbalance://hosts/..., whose mode outferry does not need, and
// jdbc:postgresql:database.
std::string with_slashes(std::string_view jdbc_rest) {
  const auto mode = jdbc_rest.substr(0, jdbc_rest.find("://"));
  if (mode.size() < jdbc_rest.size() &&
      std::ranges::all_of(mode, [](unsigned char c) { return std::isalpha(c) != 0 || c == '-'; })) {
    return std::string(jdbc_rest.substr(mode.size() + 1));
  }
  return fmt::format("{}{}",
                     jdbc_rest.starts_with("//")  ? ""
                     : jdbc_rest.starts_with('/') ? "//"
                                                  : "///",
                     jdbc_rest);
}

// Splits what follows the colon of a known scheme.
void split_after_scheme(std::string_view rest, const Dialect& dialect, ConnectionString& url) {
  if (dialect.urls == Dialect::Urls::file) {
    url.location = rest;
  } else if (url.syntax == Syntax::jdbc) {
    url.parameters = split_url(with_slashes(rest).substr(2), style_of(url, dialect));
  } else if (!rest.starts_with("//")) {
    if (rest.find('=') == std::string_view::npos)
      throw ConfigError("cannot read the URL; write {}://user:password@host:port/database", url.scheme);
    auto pairs = split_pairs(without_quotes(rest));
    url.syntax = pairs.syntax;
    url.parameters = std::move(pairs.parameters);
  } else if (auto dsn =
                 dialect.own_syntax == Syntax::go ? split_go_dsn(rest.substr(2), false) : std::nullopt) {
    // Go's migration tools put a scheme before the driver's DSN, and escape its login.
    url.syntax = Syntax::go;
    url.parameters = std::move(*dsn);
    for (Parameter& part : url.parameters) {
      if (part.name == "user" || part.name == "password") part.value = unescape(part.value, Escapes::lenient);
    }
  } else {
    if (dialect.urls == Dialect::Urls::generic && url.driver.empty())
      rest = rest.substr(0, rest.find('#', rest.rfind('@') + 1));
    url.parameters = split_url(rest.substr(2), style_of(url, dialect));
  }
}

}  // namespace

Recognized recognize(std::string_view text, Dialects dialects) {
  text = without_quotes(text);
  ConnectionString url;
  auto rest = text;
  if (lowercase(text).starts_with("jdbc:")) {
    url.syntax = Syntax::jdbc;
    rest = without_jdbc_wrapper(rest.substr(5));
  }
  const auto colon = rest.find(':');
  const auto scheme = lowercase(rest.substr(0, colon == std::string_view::npos ? 0 : colon));
  rest.remove_prefix(colon + 1);
  url.scheme = scheme.substr(0, scheme.find('+'));
  url.driver = scheme.substr(std::min(url.scheme.size() + 1, scheme.size()));
  const auto named = std::ranges::find_if(
      dialects, [&](const Dialect* dialect) { return std::ranges::count(dialect->schemes, url.scheme) > 0; });

  // A DSN of Go's starts with "user:", and the user may be named like a scheme.
  const auto go = std::ranges::find(dialects, Syntax::go, &Dialect::own_syntax);
  if (go != dialects.end() && url.syntax != Syntax::jdbc &&
      (named == dialects.end() || !rest.starts_with('/'))) {
    if (auto dsn = split_go_dsn(text, named == dialects.end() ? !rest.starts_with("//") : named == go)) {
      return {static_cast<std::size_t>(go - dialects.begin()),
              {.syntax = Syntax::go, .parameters = std::move(*dsn)}};
    }
  }
  if (named != dialects.end()) {
    split_after_scheme(rest, **named, url);
    return {static_cast<std::size_t>(named - dialects.begin()), std::move(url)};
  }
  if (text.find('=') >= text.find(':')) refuse_unrecognized(dialects);
  return recognize_pairs(text, dialects);
}

}  // namespace outferry::dsn

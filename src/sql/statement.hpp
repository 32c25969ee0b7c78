#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace outferry::sql {

// Where the SQL that all databases share differs. A statement names these as {now}, {server} and so on.
// Any other {name} is one of outferry's tables.
struct Dialect {
  std::string_view table_prefix;
  std::string_view parameter_prefix;  // "$" gives $1, $2; empty gives ?, ?
  std::string_view now;               // the server's clock, in microseconds since 1970
  std::string_view server;            // text that changes whenever the server may have lost commits
  std::string_view has_schema;        // true if {migrations} exists
  std::string_view skip_locked;       // ends a SELECT that locks rows and waits for none
  std::string_view or_nothing;        // ends an INSERT, into a table with a `pipeline`, that skips duplicates
  std::string_view stamp;             // further assignments for every UPDATE of a lease
};

struct Blob {
  std::string_view bytes;
};

// SQL that is used as it is, such as a quoted identifier.
struct Raw {
  std::string text;
};

// A number in the statement's text, for where a parameter would change the plan or have the wrong type.
inline Raw literal(std::int64_t number) { return {std::to_string(number)}; }

using Value = std::variant<std::monostate, std::int64_t, std::string, std::string_view, Blob>;

// Empty unless the value is text.
std::optional<std::string_view> text_in(const Value& value);

// SQL with its parameters. Each ? takes the next argument: an integer, text, a Blob, an optional of one,
// a Raw, or another Statement. A string is copied; what a string_view or Blob points to is not.
class Statement {
 public:
  Statement() = default;

  template <typename... Args>
  Statement(const char* text, const Args&... arguments) {
    add(text, arguments...);
  }

  template <typename... Args>
  Statement& add(std::string_view text, const Args&... arguments) {
    ((text = add_until_placeholder(text), bind(arguments)), ...);
    add_rest(text);
    return *this;
  }

  struct Rendered {
    std::string text;
    std::vector<const Value*> parameters;
  };
  Rendered render(const Dialect& dialect) const;
  // Renders the statement with text in place of each parameter, such as the value as a literal.
  std::string render(const Dialect& dialect, const std::function<std::string(const Value&)>& text_of) const;

 private:
  std::string_view add_until_placeholder(std::string_view text);
  void add_rest(std::string_view text);

  void bind(std::integral auto number) { bind_number(static_cast<std::int64_t>(number)); }
  void bind(const char* text) { bind(std::string(text)); }
  void bind(const std::string& text);
  void bind(std::string_view text);
  void bind(Blob blob);
  void bind(const Raw& raw);
  void bind(const Statement& inner);
  template <typename T>
  void bind(const std::optional<T>& value) {
    value ? bind(*value) : bind_null();
  }
  void bind_number(std::int64_t number);
  void bind_null();

  struct Template {
    std::string text;
  };
  std::vector<std::variant<Template, Raw, Value>> pieces_;
};

// The table of outferry's that a statement would write as {name}.
inline Statement own_table(std::string_view name) { return Statement().add("{" + std::string(name) + "}"); }

// One statement per item, with a separator between them.
template <typename Items, typename Make>
Statement join(const Items& items, std::string_view separator, Make make) {
  Statement joined;
  bool first = true;
  for (const auto& item : items) {
    if (!first) joined.add(separator);
    joined.add("?", make(item));
    first = false;
  }
  return joined;
}

// ?, ?, ? for an IN clause.
template <typename Items>
Statement list(const Items& items) {
  return join(items, ", ", [](const auto& item) { return item; });
}

// Calls use(span) for runs of items that are few enough for one statement.
template <typename Items, typename Use>
void in_chunks(const Items& items, std::size_t size, Use use) {
  for (std::size_t first = 0; first < items.size(); first += size) {
    use(std::span(items).subspan(first, std::min(size, items.size() - first)));
  }
}

}  // namespace outferry::sql

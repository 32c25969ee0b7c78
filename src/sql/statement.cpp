#include "sql/statement.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace outferry::sql {
namespace {

void expand(std::string& out, std::string_view text, const Dialect& dialect) {
  const std::pair<std::string_view, std::string_view> fragments[] = {{"now", dialect.now},
                                                                     {"server", dialect.server},
                                                                     {"has_schema", dialect.has_schema},
                                                                     {"skip_locked", dialect.skip_locked},
                                                                     {"or_nothing", dialect.or_nothing},
                                                                     {"stamp", dialect.stamp}};
  for (auto open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const auto close = text.find('}', open);
    assert(close != std::string_view::npos);
    const auto name = text.substr(open + 1, close - open - 1);
    const auto* fragment = std::ranges::find_if(fragments, [&](const auto& f) { return f.first == name; });
    out += text.substr(0, open);
    if (fragment != std::end(fragments)) {
      out += fragment->second;
    } else {
      (out += dialect.table_prefix) += name;
    }
    text.remove_prefix(close + 1);
  }
  out += text;
}

}  // namespace

std::optional<std::string_view> text_in(const Value& value) {
  if (const auto* owned = std::get_if<std::string>(&value)) return *owned;
  if (const auto* view = std::get_if<std::string_view>(&value)) return view->empty() ? "" : *view;
  return std::nullopt;
}

std::string_view Statement::add_until_placeholder(std::string_view text) {
  const auto placeholder = text.find('?');
  assert(placeholder != std::string_view::npos);
  add_rest(text.substr(0, placeholder));
  return text.substr(placeholder + 1);
}

void Statement::add_rest(std::string_view text) {
  assert(text.find('?') == std::string_view::npos);
  if (!text.empty()) pieces_.emplace_back(Template{std::string(text)});
}

void Statement::bind(const std::string& text) { pieces_.emplace_back(std::in_place_type<Value>, text); }
void Statement::bind(std::string_view text) { pieces_.emplace_back(std::in_place_type<Value>, text); }
void Statement::bind(Blob blob) { pieces_.emplace_back(std::in_place_type<Value>, blob); }
void Statement::bind_number(std::int64_t number) { pieces_.emplace_back(std::in_place_type<Value>, number); }
void Statement::bind_null() { pieces_.emplace_back(std::in_place_type<Value>); }
void Statement::bind(const Raw& raw) { pieces_.emplace_back(raw); }

void Statement::bind(const Statement& inner) {
  pieces_.insert(pieces_.end(), inner.pieces_.begin(), inner.pieces_.end());
}

Statement::Rendered Statement::render(const Dialect& dialect) const {
  Rendered out;
  out.text = render(dialect, [&](const Value& value) {
    out.parameters.push_back(&value);
    return dialect.parameter_prefix.empty()
               ? "?"
               : std::string(dialect.parameter_prefix) + std::to_string(out.parameters.size());
  });
  return out;
}

std::string Statement::render(const Dialect& dialect,
                              const std::function<std::string(const Value&)>& text_of) const {
  std::string out;
  for (const auto& piece : pieces_) {
    if (const auto* text = std::get_if<Template>(&piece)) {
      expand(out, text->text, dialect);
    } else if (const auto* raw = std::get_if<Raw>(&piece)) {
      out += raw->text;
    } else {
      out += text_of(std::get<Value>(piece));
    }
  }
  // Leading white space is removed: a raw string starts with a line break, and proxies tell a read from a
  // write by its first characters.
  return out.erase(0, out.find_first_not_of(" \n"));
}

}  // namespace outferry::sql

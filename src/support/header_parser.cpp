#include "support/header_parser.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include "support/json_validator.hpp"
#include "support/text.hpp"

namespace outferry {

struct HeaderParser::State {
  JsonValidator validator;
  simdjson::ondemand::parser parser;
  std::string padded;
  std::string compacted;

  std::string_view compact(std::string_view json) {
    compacted.resize(json.size() + simdjson::SIMDJSON_PADDING);
    std::size_t size = 0;
    if (const auto error = simdjson::minify(json.data(), json.size(), compacted.data(), size))
      throw simdjson::simdjson_error(error);
    return std::string_view(compacted).substr(0, size);
  }
};

bool HeaderParser::means_none(std::string_view json, Style style) {
  const auto text = trim(json);
  return text == "null" ||
         (style == Style::framework && text.starts_with('[') && trim(text.substr(1)) == "]");
}

HeaderParser::HeaderParser(Style style) : style_(style), state_(std::make_unique<State>()) {}
HeaderParser::~HeaderParser() = default;

std::string HeaderParser::parse(std::string_view json, Batch& owner, std::vector<Header>& headers) {
  using simdjson::ondemand::json_type;
  constexpr const char* not_an_object = R"(the headers are not a JSON object such as {"tenant": "a"})";
  if (json.size() > max_bytes) return fmt::format("the headers are over {} bytes", max_bytes);
  if (means_none(json, style_)) return {};
  // The text is validated first, because the on-demand parser, which keeps a number's digits, validates only
  // what it converts.
  if (!state_->validator.accepts(json) || !trim(json).starts_with('{')) return not_an_object;
  state_->padded.assign(json).append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    simdjson::ondemand::document document =
        state_->parser.iterate(state_->padded.data(), json.size(), state_->padded.size());
    for (auto field : document.get_object()) {
      const std::string_view name = field.unescaped_key();
      simdjson::ondemand::value value = field.value();
      const json_type type = value.type();
      if (type == json_type::null) continue;
      const bool is_nested = type == json_type::object || type == json_type::array;
      if (is_nested && style_ == Style::strict) {
        return fmt::format("header \"{}\" must be a string, a number or a boolean", printable(name, 60));
      }
      if (headers.size() == max_headers) return fmt::format("there are over {} headers", max_headers);
      const auto text = is_nested                   ? state_->compact(simdjson::to_json_string(value))
                        : type == json_type::string ? std::string_view(value.get_string())
                                                    : trim(value.raw_json_token());
      headers.push_back({owner.keep(name), owner.keep(text)});
    }
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    return not_an_object;
  }
  return {};
}

}  // namespace outferry

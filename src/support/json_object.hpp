#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/text.hpp"

namespace outferry {

// Writes a JSON object whose values may be JSON already. Those are copied byte for byte, which a JSON library
// would not do.
class JsonObject {
 public:
  // Starts a member, and returns the text to which the caller must append its value.
  std::string& add(std::string_view name) {
    append_json_string(text_ += text_.empty() ? '{' : ',', name);
    return text_ += ':';
  }
  void add_text(std::string_view name, std::string_view text) { append_json_string(add(name), text); }
  void add_members(const JsonObject& other) {
    if (!other.is_empty()) text_.append(is_empty() ? "{" : ",").append(other.text_, 1);
  }

  bool is_empty() const { return text_.empty(); }
  std::string finish() && { return is_empty() ? "{}" : std::move(text_ += '}'); }

  // Finishes the object with the members of another, whose text must start with its brace.
  std::string finish_with(std::string_view object) && {
    if (is_empty()) return std::string(object);
    const auto members = trim(object.substr(1));
    return std::move(text_.append(members.starts_with('}') ? "" : ",").append(members));
  }

 private:
  std::string text_;
};

}  // namespace outferry

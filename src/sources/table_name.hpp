#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace outferry {

// Whether a user may give this as the name of a table or a column.
bool is_valid_name(std::string_view text);

// A user's table, written `name` or `schema.name`. A part in double quotes or backticks may hold any
// character.
struct TableName {
  std::string schema;  // empty for the connection's default
  std::string name;

  static std::optional<TableName> parse(std::string_view text);
  // The name in the form that parse() reads.
  std::string text() const;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sources/table/description.hpp"

// A row id is TAG/PART[/PART...]/FINGERPRINT, and the database computes it. The tag stands for the key's
// columns, so an id from before a change of key matches no row. The fingerprint is the creation time, so an
// id does not match another row that has since taken its key.
namespace outferry::table {

// One column of a row's key. In a row id it is a letter and a value: i and digits, p and plain text, t and
// text in hex, b and bytes in hex.
struct KeyPart {
  enum class Type : std::uint8_t { integer, text, binary };

  Type type;
  std::string value;  // digits, text, or hex
};
using Key = std::vector<KeyPart>;

std::string tag_of(std::span<const Column> key);

// The key in a row id. Empty unless the id is well formed and has this tag.
Key parse_key(std::string_view row_id, std::string_view tag);

}  // namespace outferry::table

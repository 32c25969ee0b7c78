#pragma once

#include <string>
#include <string_view>

namespace outferry::table {

// The JSON object for an hstore's text, such as "a"=>"1", "b"=>NULL. Any other text is returned as it is.
std::string hstore_as_json(std::string_view text);

}  // namespace outferry::table

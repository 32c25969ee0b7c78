#pragma once

#include <string_view>

#include "sources/table/description.hpp"

namespace outferry::postgres {

// Sets the column's kind and padding from the name of its type's output function. A domain has the function
// of the type below it, however many domains lie between.
void set_kind(table::Column& column, std::string_view output_function);

}  // namespace outferry::postgres

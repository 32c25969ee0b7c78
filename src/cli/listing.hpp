#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string_view>

#include "operations/selectors.hpp"
#include "support/text.hpp"

// What the commands that list events say beside the list.
namespace outferry::cli {

inline void report_no_match(const history::Filter& filter) {
  fmt::print(stderr, "{}\n", trim("No such events. " + operations::explain_no_match(filter)));
}

inline void report_next_page(std::string_view place) {
  fmt::print(stderr, "There are more; add --after {} for the next page, or raise --limit.\n",
             printable(place));
}

}  // namespace outferry::cli

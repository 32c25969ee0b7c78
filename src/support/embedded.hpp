#pragma once

#include <string_view>

namespace outferry {

// A file compiled into the program by outferry_embed() in cmake/folders.cmake.
struct Embedded {
  std::string_view name;
  std::string_view content;
};

}  // namespace outferry

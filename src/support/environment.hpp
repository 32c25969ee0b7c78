#pragma once

#include <cstdlib>
#include <string>

#include "support/text.hpp"

namespace outferry {

// A variable's value, without blanks around it. One that is empty counts as not set.
inline std::string environment_variable(const std::string& name, std::string_view fallback = {}) {
  const char* value = std::getenv(name.c_str());
  const auto text = trim(value != nullptr ? value : "");
  return std::string(text.empty() ? fallback : text);
}

}  // namespace outferry

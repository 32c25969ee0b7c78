#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "core/event.hpp"

namespace outferry {

// A hash of an event's topic and type. Events of one category tend to succeed or fail together at the sink.
using Category = std::size_t;

inline Category category_of(const Event& event) {
  const std::hash<std::string_view> hash;
  return hash(event.record.topic) * 31 + hash(event.record.type);
}

}  // namespace outferry

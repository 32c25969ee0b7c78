#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "core/event.hpp"

namespace outferry {

// Stands for a topic and a type. Events of one category tend to share a fate at the sink.
using Category = std::size_t;

inline Category category_of(const Event& event) {
  const std::hash<std::string_view> hash;
  return hash(event.record.topic) * 31 + hash(event.record.type);
}

}  // namespace outferry

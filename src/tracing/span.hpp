#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/time.hpp"

namespace outferry::tracing {

struct Attribute {
  std::string_view name;  // lasts as long as the program, or the settings
  std::variant<std::string, std::int64_t, double> value;
};

// A producer's span. Ids are bytes, and all text is UTF-8.
struct Span {
  std::string trace_id;
  std::string id;
  std::string parent_id;  // empty for the root of a trace
  std::string trace_state;
  std::string name;
  Timestamp start;
  Timestamp end;
  std::optional<Timestamp> sent_at;  // for a span that starts before its send
  std::vector<Attribute> attributes;
  std::optional<std::string> error;
};

}  // namespace outferry::tracing

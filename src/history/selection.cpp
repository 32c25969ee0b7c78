#include "history/selection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::history {

bool Filter::selects(const Record& record) const {
  const auto matches_any = [](const std::vector<std::string>& patterns, std::string_view text) {
    return std::ranges::any_of(patterns,
                               [&](const std::string& pattern) { return matches_pattern(pattern, text); });
  };
  if ((since && record.created_at < *since) || (until && record.created_at >= *until)) return false;
  if (!ids.empty() && !ids.contains(record.id)) return false;
  if (!keys.empty() || !key_patterns.empty()) {
    if (!record.key || !(keys.contains(*record.key) || matches_any(key_patterns, *record.key))) return false;
  }
  return (topics.empty() || matches_any(topics, record.topic)) &&
         (types.empty() || matches_any(types, record.type));
}

std::string Filter::describe() const {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, const auto& values) {
    if (!values.empty()) parts.push_back(fmt::format("{} {}", name, fmt::join(values, " or ")));
  };
  if (since) parts.push_back("since " + rfc3339(*since));
  if (until) parts.push_back("before " + rfc3339(*until));
  add("topic", topics);
  add("type", types);
  add("key", keys);
  add("key like", key_patterns);
  if (!ids.empty())
    parts.push_back(ids.size() == 1 ? "id " + *ids.begin() : fmt::format("{} ids", ids.size()));
  return parts.empty() ? "all events" : printable(fmt::to_string(fmt::join(parts, ", ")), 400);
}

}  // namespace outferry::history

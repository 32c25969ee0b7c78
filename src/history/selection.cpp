#include "history/selection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::history {

bool Filter::selects(const Record& record) const {
  if ((since && record.created_at < *since) || (until && record.created_at >= *until)) return false;
  if ((key && record.key != key) || (!ids.empty() && !ids.contains(record.id))) return false;
  return topics.empty() || std::ranges::any_of(topics, [&](const std::string& topic) {
           return topic == record.topic || fnmatch(topic.c_str(), std::string(record.topic).c_str(), 0) == 0;
         });
}

std::string Filter::describe() const {
  std::vector<std::string> parts;
  if (since) parts.push_back("since " + rfc3339(*since));
  if (until) parts.push_back("before " + rfc3339(*until));
  if (!topics.empty()) parts.push_back(fmt::format("topic {}", fmt::join(topics, " or ")));
  if (key) parts.push_back("key " + *key);
  if (!ids.empty())
    parts.push_back(ids.size() == 1 ? "id " + *ids.begin() : fmt::format("{} ids", ids.size()));
  return parts.empty() ? "all events" : printable(fmt::to_string(fmt::join(parts, ", ")), 400);
}

}  // namespace outferry::history

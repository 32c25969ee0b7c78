#include "operations/summary.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "store/error_groups.hpp"

namespace outferry::operations {

namespace {

void sort_groups(std::vector<ErrorGroup>& groups) {
  std::ranges::stable_sort(groups, {}, [](const ErrorGroup& group) {
    return std::tuple(group.state != "dead", group.state == "held", -group.events,
                      std::string_view(group.pipeline));
  });
}

}  // namespace

void Summary::add(Summary other) {
  events += other.events;
  ungrouped += other.ungrouped;
  if (other.groups.empty()) return;
  std::ranges::move(other.groups, std::back_inserter(groups));
  sort_groups(groups);
  for (; groups.size() > max_groups; groups.pop_back()) ungrouped += groups.back().events;
}

Summary summarize_parked(Store& store, const ParkedFilter& filter) {
  Summary summary;
  std::unordered_map<std::string, std::size_t> places;
  std::string name;
  store.parked().skim(filter, [&](const ParkedEvent& event) {
    ++summary.events;
    const Record& record = event.record;
    const auto pattern = error_pattern(event.last_error, record);
    name.clear();
    for (const std::string_view part : {std::string_view(event.ref.pipeline), event.state, record.topic,
                                        record.type, std::string_view(pattern)}) {
      name.append(part) += '\0';
    }
    auto place = places.find(name);
    if (place == places.end()) {
      // Held events are many and say little, so they leave room for the others.
      if (places.size() >= Summary::max_groups / (event.state == "held" ? 2 : 1)) {
        ++summary.ungrouped;
        return;
      }
      place = places.emplace(name, summary.groups.size()).first;
      summary.groups.push_back({.id = group_id(record.topic, record.type, pattern),
                                .pipeline = event.ref.pipeline,
                                .state = std::string(event.state),
                                .topic = std::string(record.topic),
                                .type = std::string(record.type),
                                .error = pattern,
                                .example = event.ref,
                                .example_id = std::string(record.id),
                                .example_error = std::string(event.last_error)});
    }
    ErrorGroup& group = summary.groups[place->second];
    ++group.events;
    group.first_created_at = std::min(group.first_created_at, record.created_at);
    group.last_created_at = std::max(group.last_created_at, record.created_at);
  });
  sort_groups(summary.groups);
  return summary;
}

}  // namespace outferry::operations

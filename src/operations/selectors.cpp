#include "operations/selectors.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"

namespace outferry::operations {
namespace {

// Each of these becomes a term of one SQL condition, and SQLite nests at most a thousand.
constexpr std::size_t max_terms = 200;
constexpr std::size_t max_error_part_bytes = 250;

const Setting topic_selector{"topic", "PATTERN,...", "Only these topics", Setting::Kind::list};
const Setting type_selector{"type", "PATTERN,...", "Only these event types", Setting::Kind::list};
const Setting key_selector{"key", "KEY", "Only this key; repeat for more", Setting::Kind::repeatable};
const Setting key_pattern_selector{"key_pattern", "PATTERN", "Only keys like this, such as 'ORD-01*'",
                                   Setting::Kind::repeatable};
const Setting since_selector{"since", "TIME",
                             "Only events created since this RFC 3339 time, date, or age such as 2h",
                             Setting::Kind::argument};
const Setting until_selector{"until", "TIME", "The same; events from then on are left out",
                             Setting::Kind::argument};
const Setting id_selector{"id", "ID,...", "Only these events", Setting::Kind::list};
const Setting error_selector{"error", "TEXT", "Only events whose last error contains this",
                             Setting::Kind::repeatable};
const Setting group_selector{"group", "GROUP,...", "Only these groups of `dead summary`",
                             Setting::Kind::list};
const Setting ref_selector{"ref", "REF,...", "Only these rows of `dead list`, for events that share an id",
                           Setting::Kind::list};

// A value that is empty, as from an unset variable, must not widen an action to everything.
std::vector<std::string> take_texts(Options& options, const Setting& selector, std::size_t most) {
  auto texts = options.list(selector);
  // A key can be empty, but a pattern or an error that is empty would be no condition.
  const bool has_empty = selector.name != key_selector.name && std::ranges::count(texts, "") > 0;
  if (options.has(selector) && (texts.empty() || has_empty)) options.refuse(selector, "is empty");
  if (!std::ranges::all_of(texts, is_storable_text)) options.refuse(selector, "is not valid UTF-8");
  if (texts.size() > most) options.refuse(selector, fmt::format("takes at most {} values at a time", most));
  return texts;
}

}  // namespace

SettingList live_selectors() {
  return {topic_selector, type_selector, key_selector, key_pattern_selector, since_selector};
}

SettingList event_selectors() { return concatenate({live_selectors(), {until_selector, id_selector}}); }

SettingList parked_selectors() {
  return concatenate({event_selectors(), {error_selector, group_selector, ref_selector}});
}

history::Filter take_event_filter(Options& options, const std::vector<std::string>& ids, Timestamp now) {
  history::Filter filter{take_moment(options, since_selector, now),
                         take_moment(options, until_selector, now)};
  if (filter.since > now) options.refuse(since_selector, "lies in the future");
  if (filter.until && filter.since >= filter.until) {
    options.refuse(until_selector, "must be later than --since; it is excluded, and a date means 00:00 UTC");
  }
  filter.topics = take_texts(options, topic_selector, max_terms);
  filter.types = take_texts(options, type_selector, max_terms);
  filter.key_patterns = take_texts(options, key_pattern_selector, max_terms);
  for (auto& key : take_texts(options, key_selector, max_ids)) filter.keys.insert(std::move(key));
  for (auto& id : take_texts(options, id_selector, max_ids)) filter.ids.insert(std::move(id));
  filter.ids.insert(ids.begin(), ids.end());
  if (filter.ids.size() > max_ids || !std::ranges::all_of(filter.ids, is_utf8)) {
    throw ConfigError("give at most {} ids at a time, in UTF-8", max_ids);
  }
  return filter;
}

ParkedFilter take_parked_filter(Options& options, const std::vector<std::string>& ids, Timestamp now) {
  ParkedFilter filter{.events = take_event_filter(options, ids, now)};
  filter.errors = take_texts(options, error_selector, max_terms);
  if (std::ranges::any_of(filter.errors,
                          [](const std::string& part) { return part.size() > max_error_part_bytes; })) {
    options.refuse(error_selector,
                   fmt::format("takes at most {} bytes; give a part of the error", max_error_part_bytes));
  }
  for (const auto& group : take_texts(options, group_selector, max_terms))
    filter.groups.push_back(lowercase(group));
  for (const auto& text : take_texts(options, ref_selector, max_terms)) {
    const auto ref = ParkedRef::parse(text);
    if (!ref)
      options.refuse(ref_selector, "must be as a list of parked events shows it, such as default/0/17");
    filter.refs.push_back(*ref);
  }
  return filter;
}

std::string explain_no_match(const history::Filter& filter) {
  const auto looks_like_pattern = [](const std::string& key) {
    return key.find_first_of("*?") != std::string::npos;
  };
  return std::ranges::any_of(filter.keys, looks_like_pattern)
             ? "--key matches a whole key; for a pattern, use --key-pattern."
             : "";
}

}  // namespace outferry::operations

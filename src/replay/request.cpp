#include "replay/request.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::replay {
namespace {

// Ten times the ids that a request can be given.
constexpr std::size_t max_values = 100'000;

}  // namespace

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

std::string Request::json() const {
  nlohmann::json fields{{"topics", filter.topics}, {"ids", filter.ids},      {"archive", archive.place},
                        {"positions", positions},  {"first_seq", first_seq}, {"last_seq", last_seq}};
  if (filter.since) fields["since_us"] = filter.since->time_since_epoch().count();
  if (filter.until) fields["until_us"] = filter.until->time_since_epoch().count();
  if (filter.key) fields["key"] = *filter.key;
  // In ASCII, which a database stores whatever its encoding.
  return fields.dump(-1, ' ', true);
}

Request Request::parse(std::string_view json) try {
  std::size_t values = 0;
  const auto within_limits = [&](int depth, auto /*event*/, const auto& /*value*/) {
    if (depth > 2 || ++values > max_values) throw Error("its request is damaged");
    return true;
  };
  const auto fields = nlohmann::json::parse(json, within_limits);
  const auto time = [&](const char* name) -> std::optional<Timestamp> {
    if (!fields.contains(name)) return std::nullopt;
    return Timestamp(Duration(fields.at(name).get<std::int64_t>()));
  };
  Request request{.filter = {time("since_us"), time("until_us")}};
  fields.at("topics").get_to(request.filter.topics);
  fields.at("ids").get_to(request.filter.ids);
  if (fields.contains("key")) fields.at("key").get_to(request.filter.key.emplace());
  fields.at("archive").get_to(request.archive.place);
  fields.at("positions").get_to(request.positions);
  fields.at("first_seq").get_to(request.first_seq);
  fields.at("last_seq").get_to(request.last_seq);
  return request;
} catch (const nlohmann::json::exception&) {
  throw Error("its request is damaged");
}

std::string Progress::text() const { return fmt::format("{} {}", seq, events); }

Progress Progress::parse(std::string_view text) {
  if (text.empty()) return {};
  const auto words = split(text, ' ');
  const auto seq = parse_integer(words.front());
  const auto events = parse_integer(words.back());
  if (words.size() != 2 || !seq || !events) throw Error("its position is damaged");
  return {*seq, *events};
}

}  // namespace outferry::replay

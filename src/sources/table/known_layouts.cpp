#include "sources/table/known_layouts.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "known_layouts_data.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

using nlohmann::json;

const json& entries() {
  static const json parsed = json::parse(known_layouts_data[0].content);
  return parsed;
}

bool matches(const json& entry, const Description& table) {
  const auto columns = entry.at("has").get<std::vector<std::string>>();
  return entry.value("database", table.database) == table.database &&
         std::ranges::all_of(columns,
                             [&](const std::string& name) { return table.find_alike(name) != nullptr; });
}

// Gives each column its name as the table spells it, and leaves out those that the table lacks.
void fit_names(auto& names, const Description& table) {
  std::erase_if(names, [&](const auto& pair) {
    return !pair.second.empty() && table.find_alike(pair.second) == nullptr;
  });
  for (auto& [meaning, name] : names) {
    if (!name.empty()) name = table.find_alike(name)->name;
  }
}

Mapping mapping_of(const json& entry, const Description& table, Reading reading) {
  json settings = entry.value("settings", json::object());
  if (reading == Reading::log) settings.merge_patch(entry.value("in_log", json::object()));
  Options options;
  options.set("table", table.name.text(), "");
  for (const auto& [name, value] : settings.get<std::map<std::string, std::string>>())
    options.set(name, value, "");
  Mapping mapping = Mapping::take(options).value();
  options.refuse_unknown();
  fit_names(mapping.columns, table);
  fit_names(mapping.header_columns, table);
  // A version of the table that lacks the key's column has no key.
  if (!mapping.from_headers.contains(Role::key)) mapping.columns.emplace(Role::key, "");
  std::erase_if(mapping.also_set, [&](const auto& pair) { return table.find_alike(pair.first) == nullptr; });
  if (const auto prefix = entry.value("topic_after", ""); !prefix.empty()) {
    const std::string& name = table.name.name;
    mapping.default_topic = name.substr(name.starts_with(prefix) && name != prefix ? prefix.size() : 0);
  }
  return mapping;
}

Envelope envelope_of(const json& entry) {
  const json members = entry.value("envelope", json::object());
  Envelope envelope;
  for (const RoleNames& names : all_roles()) {
    if (members.contains(names.setting)) envelope[names.role] = members.at(names.setting).get<std::string>();
  }
  return envelope;
}

}  // namespace

std::vector<std::string_view> known_layout_names() {
  std::vector<std::string_view> names{"none"};
  for (const json& entry : entries()) {
    const auto& name = entry.at("name").get_ref<const std::string&>();
    if (!entry.contains("refusal") && name != names.back()) names.emplace_back(name);
  }
  return names;
}

std::optional<KnownLayout> find_known_layout(const Description& table, Reading reading,
                                             const std::optional<std::string>& name) {
  for (const json& entry : entries()) {
    if ((name && entry.at("name") != *name) || !matches(entry, table)) continue;
    return KnownLayout{.name = entry.at("name").get<std::string>(),
                       .title = entry.at("title").get<std::string>(),
                       .mapping = mapping_of(entry, table, reading),
                       .envelope = envelope_of(entry),
                       .shared_by = entry.value("shared_by", ""),
                       .warning = entry.value("warning", ""),
                       .refusal = entry.value("refusal", ""),
                       .no_marks = entry.value("no_marks", "")};
  }
  return std::nullopt;
}

}  // namespace outferry::table

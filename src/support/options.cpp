#include "support/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {

void Options::set(std::string name, std::string value, std::string origin) {
  settings_[std::move(name)] = {{std::move(value)}, std::move(origin)};
}

void Options::set_list(std::string name, std::vector<std::string> values, std::string origin) {
  settings_[std::move(name)] = {std::move(values), std::move(origin), true};
}

void Options::override_with(const Options& other) {
  for (const auto& [name, setting] : other.settings_) {
    if (!setting.taken) settings_[name] = setting;
  }
  if (!other.default_origin_.empty()) default_origin_ = other.default_origin_;
}

const std::string& Options::origin(std::string_view name) const {
  const auto found = settings_.find(name);
  return found == settings_.end() ? default_origin_ : found->second.origin;
}

const Options::Setting* Options::take(std::string_view name) {
  known_.emplace_back(name);
  const auto found = settings_.find(name);
  if (found == settings_.end()) return nullptr;
  found->second.taken = true;
  return &found->second;
}

std::optional<std::string> Options::text(std::string_view name) {
  const auto* setting = take(name);
  if (setting == nullptr) return std::nullopt;
  if (setting->is_list) refuse(name, "takes one value, not a list");
  return setting->values.front();
}

std::vector<std::string> Options::list(std::string_view name) {
  const auto* setting = take(name);
  if (setting == nullptr) return {};
  if (setting->is_list) return setting->values;
  std::vector<std::string> values;
  for (const auto part : split(setting->values.front(), ',')) {
    if (!trim(part).empty()) values.emplace_back(trim(part));
  }
  return values;
}

std::optional<bool> Options::boolean(std::string_view name) {
  const auto index = choice(name, {"false", "true", "no", "yes", "off", "on", "0", "1"});
  return index ? std::optional(*index % 2 == 1) : std::nullopt;
}

std::optional<std::int64_t> Options::integer(std::string_view name, std::int64_t min, std::int64_t max) {
  const auto typed = text(name);
  if (!typed) return std::nullopt;
  const auto value = parse_integer(trim(*typed));
  if (!value || *value < min || *value > max) {
    refuse(name, fmt::format("must be a whole number from {} to {}", min, max));
  }
  return value;
}

std::optional<std::int64_t> Options::bytes(std::string_view name, std::int64_t min, std::int64_t max) {
  const auto typed = text(name);
  if (!typed) return std::nullopt;
  const auto value = parse_bytes(*typed);
  if (!value || *value < min || *value > max) {
    refuse(name, fmt::format("must be a size such as 512kB or 16MB, from {} to {} bytes", min, max));
  }
  return value;
}

std::optional<Duration> Options::duration(std::string_view name, Duration min, Duration max) {
  const auto typed = text(name);
  if (!typed) return std::nullopt;
  const auto value = parse_duration(*typed);
  if (!value || *value < min || *value > max) {
    refuse(name, fmt::format("must be a duration with its unit, such as 500ms, 10s or 7d, from {} to {}",
                             format_duration(min), format_duration(max)));
  }
  return value;
}

std::optional<std::size_t> Options::choice(std::string_view name,
                                           const std::vector<std::string_view>& choices) {
  const auto typed = text(name);
  if (!typed) return std::nullopt;
  const auto found = std::find(choices.begin(), choices.end(), lowercase(trim(*typed)));
  if (found == choices.end()) refuse(name, fmt::format("must be one of: {}", fmt::join(choices, ", ")));
  return found - choices.begin();
}

Options Options::section(std::string_view prefix) {
  known_.emplace_back(prefix.substr(0, prefix.find_last_not_of('.') + 1));
  Options inner;
  for (auto& [name, setting] : settings_) {
    if (setting.taken || !name.starts_with(prefix)) continue;
    inner.settings_[name.substr(prefix.size())] = setting;
    setting.taken = true;
  }
  return inner;
}

void Options::change_values(const std::function<void(const std::string&, std::string&)>& change) {
  for (auto& [name, setting] : settings_) {
    if (setting.taken) continue;
    for (auto& value : setting.values) change(name, value);
  }
}

std::vector<std::string> Options::remaining() const {
  std::vector<std::string> names;
  for (const auto& [name, setting] : settings_) {
    if (!setting.taken) names.push_back(name);
  }
  return names;
}

std::string Options::fingerprint(const std::vector<std::string>& names) const {
  std::string digests;
  for (const auto& [name, setting] : settings_) {
    if (std::ranges::count(names, name) == 0) continue;
    digests += sha256(fmt::format("{} {}", setting.values.size(), name));
    for (const auto& value : setting.values) digests += sha256(value);
  }
  return sha256(digests);
}

void Options::refuse_unknown() const {
  for (const auto& name : remaining()) {
    refuse(name, known_.empty()
                     ? "is not a setting; there are none here"
                     : fmt::format("is not a setting; the nearest is \"{}\"", nearest(name, known_)));
  }
}

void Options::refuse(std::string_view name, std::string_view problem) const {
  const auto& where = origin(name);
  throw ConfigError("{}{}\"{}\" {}", where, where.empty() ? "" : ": ", printable(name), problem);
}

}  // namespace outferry

#include "support/setting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace outferry {

SettingList concatenate(std::initializer_list<SettingList> lists) {
  SettingList all;
  for (const SettingList& list : lists) {
    for (const Setting& setting : list) {
      if (std::ranges::count(all, setting.name, &Setting::name) == 0) all.push_back(setting);
    }
  }
  return all;
}

void refuse_any(const Options& options, const SettingList& settings, std::string_view problem) {
  for (const auto& name : options.remaining()) {
    for (const Setting& setting : settings) {
      if (setting.section.empty() ? name == setting.name : name.starts_with(setting.section))
        options.refuse(name, problem);
    }
  }
}

DefaultedSetting::DefaultedSetting(Setting setting, std::string_view shown_default)
    : Setting(std::move(setting)) {
  help += fmt::format(" ({})", shown_default);
}

TextSetting::TextSetting(Setting setting, std::string_view fallback)
    : DefaultedSetting(std::move(setting), fallback), fallback_(fallback) {}

std::string TextSetting::take(Options& options) const {
  return options.text(name).value_or(std::string(fallback_));
}

BooleanSetting::BooleanSetting(Setting setting, bool fallback)
    : DefaultedSetting(std::move(setting), fallback ? "true" : "false"), fallback_(fallback) {}

bool BooleanSetting::take(Options& options) const { return options.boolean(name).value_or(fallback_); }

IntegerSetting::IntegerSetting(Setting setting, std::int64_t fallback, Bounds<std::int64_t> bounds)
    : DefaultedSetting(std::move(setting), std::to_string(fallback)), fallback_(fallback), bounds_(bounds) {}

std::int64_t IntegerSetting::take(Options& options) const {
  return options.integer(name, bounds_.min, bounds_.max).value_or(fallback_);
}

SizeSetting::SizeSetting(Setting setting, std::int64_t fallback, Bounds<std::int64_t> bounds)
    : DefaultedSetting(std::move(setting), fmt::format("{}MB", fallback >> 20)),
      fallback_(fallback),
      bounds_(bounds) {}

std::int64_t SizeSetting::take(Options& options) const {
  return options.bytes(name, bounds_.min, bounds_.max).value_or(fallback_);
}

DurationSetting::DurationSetting(Setting setting, Duration fallback, Bounds<Duration> bounds)
    : DefaultedSetting(std::move(setting), spell_duration(fallback)), fallback_(fallback), bounds_(bounds) {}

Duration DurationSetting::take(Options& options) const {
  return options.duration(name, bounds_.min, bounds_.max).value_or(fallback_);
}

std::string_view choice_at(const Setting& setting, std::size_t index) {
  return split(setting.value, '|').at(index);
}

std::optional<std::size_t> take_choice(Options& options, const Setting& setting) {
  return options.choice(setting.name, split(setting.value, '|'));
}

std::string spell_duration(Duration duration) {
  using namespace std::chrono_literals;
  const std::pair<Duration, const char*> units[] = {{24h, "d"}, {1h, "h"}, {1min, "m"}};
  for (const auto& [unit, name] : units) {
    if (duration > unit && duration % unit == 0s) return fmt::format("{}{}", duration / unit, name);
  }
  return duration % 1s == 0s ? fmt::format("{}s", duration / 1s) : fmt::format("{}ms", duration / 1ms);
}

}  // namespace outferry

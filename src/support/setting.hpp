#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/options.hpp"

// Declarations of what a user can set. Each setting is declared once, beside the code that reads it, and the
// flags, the variables, the help, the manual page and shell completion all come from that declaration.
namespace outferry {

// The setting `max_attempts` is the config key max_attempts, the flag --max-attempts and the variable
// OUTFERRY_MAX_ATTEMPTS. A sink's setting has no flag or variable of its own: see SinkKind.
struct Setting {
  enum class Kind : std::uint8_t {
    single,
    patterns,    // repeats of the flag add up
    argument,    // never read from the environment, where it could widen a command unseen
    list,        // an argument that may be repeated, or hold commas
    repeatable,  // an argument that may be repeated, and whose commas are text
    pairs,       // repeated NAME=VALUE, each of which sets <section>NAME; a variable has one on each line
  };

  std::string_view name;
  std::string_view value;  // what the help calls the value; empty for a switch
  std::string help;
  Kind kind = Kind::single;
  std::string_view section;

  // Lets Options take the declaration in place of its name.
  operator std::string_view() const { return name; }
};

using SettingList = std::vector<Setting>;

// Takes a switch, which is off unless given.
inline bool is_set(Options& options, const Setting& setting) {
  return options.boolean(setting).value_or(false);
}

// One list after another. Of settings with the same name, only the first is kept.
SettingList concatenate(std::initializer_list<SettingList> lists);

// Throws ConfigError, with this problem, if one of the settings was given and has not been taken.
void refuse_any(const Options& options, const SettingList& settings, std::string_view problem);

// A setting with a default, which is added to its help in parentheses.
class DefaultedSetting : public Setting {
 protected:
  DefaultedSetting(Setting setting, std::string_view shown_default);
};

template <typename T>
struct Bounds {
  T min;
  T max;
};

class TextSetting : public DefaultedSetting {
 public:
  TextSetting(Setting setting, std::string_view fallback);
  std::string take(Options& options) const;

 private:
  std::string_view fallback_;
};

// Unlike a switch, this setting takes a value, so its default can be true.
class BooleanSetting : public DefaultedSetting {
 public:
  BooleanSetting(Setting setting, bool fallback);
  bool take(Options& options) const;

 private:
  bool fallback_;
};

class IntegerSetting : public DefaultedSetting {
 public:
  IntegerSetting(Setting setting, std::int64_t fallback, Bounds<std::int64_t> bounds);
  std::int64_t take(Options& options) const;

 private:
  std::int64_t fallback_;
  Bounds<std::int64_t> bounds_;
};

// The default is a whole number of megabytes.
class SizeSetting : public DefaultedSetting {
 public:
  SizeSetting(Setting setting, std::int64_t fallback, Bounds<std::int64_t> bounds);
  std::int64_t take(Options& options) const;

 private:
  std::int64_t fallback_;
  Bounds<std::int64_t> bounds_;
};

class DurationSetting : public DefaultedSetting {
 public:
  DurationSetting(Setting setting, Duration fallback, Bounds<Duration> bounds);
  Duration take(Options& options) const;

 private:
  Duration fallback_;
  Bounds<Duration> bounds_;
};

// The word at this index of a setting's value, such as "strict|pipelined|none".
std::string_view choice_at(const Setting& setting, std::size_t index);
// The index of the word that the user chose.
std::optional<std::size_t> take_choice(Options& options, const Setting& setting);

// The setting's value lists the choices in the order of the enumeration.
template <typename Enum>
class ChoiceSetting : public DefaultedSetting {
 public:
  ChoiceSetting(const Setting& setting, Enum fallback)
      : DefaultedSetting(setting, choice_at(setting, static_cast<std::size_t>(fallback))),
        fallback_(fallback) {}

  Enum take(Options& options) const {
    const auto index = take_choice(options, *this);
    return index ? static_cast<Enum>(*index) : fallback_;
  }

 private:
  Enum fallback_;
};

// A duration as a user would type it: "100ms", "60s", "5m", "24h", "7d".
std::string spell_duration(Duration duration);

}  // namespace outferry

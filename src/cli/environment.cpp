#include "cli/environment.hpp"

#include <cstdlib>
#include "cli/catalog.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

void read_variable(Options& options, const Setting& flag) {
  if (!has_variable(flag)) return;
  const auto name = variable_name(flag);
  const char* text = std::getenv(name.c_str());
  if (text == nullptr || *text == '\0') return;
  if (flag.kind != Setting::Kind::pairs) return set_value(options, flag, text, name);
  for (const auto line : split(text, '\n')) {
    if (!trim(line).empty()) set_value(options, flag, trim(line), name);
  }
}

}  // namespace

void set_value(Options& options, const Setting& flag, std::string_view value, const std::string& origin) {
  if (flag.kind != Setting::Kind::pairs)
    return options.set(std::string(flag.name), std::string(value), origin);
  const auto equals = value.find('=');
  if (equals == std::string_view::npos) throw ConfigError("{} takes NAME=VALUE", origin);
  auto name = std::string(flag.section).append(value.substr(0, equals));
  // Where a name takes a list, repeats of it add up.
  const auto earlier = flag.value.ends_with(",...") ? options.text(name) : std::nullopt;
  options.set(std::move(name), (earlier ? *earlier + "," : "").append(value.substr(equals + 1)), origin);
}

Options read_environment(const SettingList& settings) {
  Options options;
  for (const Setting& setting : settings) read_variable(options, setting);
  return options;
}

}  // namespace outferry::cli

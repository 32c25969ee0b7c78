#include "sinks/jsonl/settings.hpp"

#include "sinks/common/timeout.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::jsonl {
namespace {

const DurationSetting timeout_setting = sink_timeout_setting("How long a pipe's reader may take nothing");

}  // namespace

SettingList Settings::declared_settings() { return {timeout_setting}; }

Settings Settings::parse(std::string_view url, Options options) {
  const auto colon = url.find(':');
  auto rest = colon == std::string_view::npos ? "" : url.substr(colon + 1);
  if (rest.starts_with("//")) rest.remove_prefix(2);

  Settings settings{.timeout = timeout_setting.take(options)};
  options.refuse_unknown();
  if (lowercase(url.substr(0, colon)) == "stdout") {
    if (!rest.empty()) throw ConfigError("nothing may follow stdout:; for a file, write file:PATH");
  } else {
    if (rest.empty()) throw ConfigError("file: needs a path, as in file:events.jsonl");
    settings.path = rest;
  }
  return settings;
}

}  // namespace outferry::jsonl

#include "cli/adapters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "built_in.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

// clang-format off
#define DECLARE_DATABASE(name) namespace outferry::name { DatabaseKind kind(); }
#define DECLARE_SINK(name) namespace outferry::name { SinkKind kind(); }
#define KIND_OF(name) name::kind(),
// clang-format on

OUTFERRY_DATABASES(DECLARE_DATABASE)
OUTFERRY_SINKS(DECLARE_SINK)

namespace outferry::cli {
namespace {

// Adds the setting's file and line to a ConfigError. A file has many URLs and no message may quote one, so
// the line says which is meant.
template <typename Parse>
auto with_line(const std::string& origin, Parse parse) {
  try {
    return parse();
  } catch (const ConfigError& error) {
    const auto file = origin.substr(0, origin.rfind(':') + 1);
    if (std::string_view(error.what()).starts_with(file)) throw;
    throw ConfigError("{}: {}", origin, error.what());
  }
}

template <typename Kind, typename Parse>
auto take_url(Options& options, std::string_view name, std::string_view example,
              const std::vector<Kind>& kinds, Parse parse) {
  const std::string url(trim(options.text(name).value_or("")));
  if (url.empty()) options.refuse(name, fmt::format("is required, as in --{} {}", name, example));
  const auto colon = url.find(':');
  const auto scheme = lowercase(url.substr(0, colon == std::string::npos ? 0 : colon));
  std::vector<std::string_view> known;
  for (const Kind& kind : kinds) {
    if (std::ranges::count(kind.schemes, scheme) > 0) {
      return with_line(options.origin(name), [&] { return parse(kind, url); });
    }
    known.insert(known.end(), kind.schemes.begin(), kind.schemes.end());
  }
  options.refuse(name, fmt::format("must be a URL that starts with one of: {}:", fmt::join(known, ":, ")));
}

}  // namespace

std::vector<DatabaseKind> database_kinds() { return {OUTFERRY_DATABASES(KIND_OF)}; }
std::vector<SinkKind> sink_kinds() { return {OUTFERRY_SINKS(KIND_OF)}; }

SettingList source_settings() {
  SettingList settings;
  for (const DatabaseKind& kind : database_kinds()) settings = concatenate({settings, kind.source_settings});
  return settings;
}

std::unique_ptr<Database> take_database(Options& options) {
  return take_url<DatabaseKind>(
      options, db_flag, "postgres://user@host/app", database_kinds(),
      [](const DatabaseKind& kind, std::string_view url) { return kind.parse(url); });
}

std::unique_ptr<Destination> take_destination(Options& options) {
  return take_url<SinkKind>(options, to_flag, "kafka://host:9092", sink_kinds(),
                            [&](const SinkKind& kind, std::string_view url) {
                              return kind.parse(url, options.section(sink_option_flag.section));
                            });
}

}  // namespace outferry::cli

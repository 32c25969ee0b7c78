#include "cli/run_settings.hpp"

#include <algorithm>
#include <cctype>

#include "cli/adapters.hpp"
#include "cli/config_file.hpp"
#include "cli/rotating_sink.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

const Setting config_setting{"config", "FILE", "A TOML file of databases and pipelines"};
const TextSetting name_setting({"pipeline", "NAME",
                                "The pipeline's name; with --config, the only one to run"},
                               default_pipeline_name);
const Setting once_setting{"once", "", "Exit when all that is committed now is delivered or dead"};
const DurationSetting stall_setting =
    stall_timeout_setting("No progress for this long is a stall, which ends --once and fails /readyz");
const ChoiceSetting log_level_setting({"log_level", "debug|info|warn|error",
                                       "The least important lines to log"},
                                      log::Level::info);
const ChoiceSetting log_format_setting({"log_format", "text|json", "How to write log lines"},
                                       log::Format::text);

std::string take_name(Options& options) {
  auto name = name_setting.take(options);
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (name.empty() || name.size() > 48 || !std::ranges::all_of(name, is_allowed)) {
    options.refuse(name_setting,
                   "needs a name of 1 to 48 ASCII letters, digits, dots, hyphens or underscores");
  }
  return name;
}

Pipeline take_pipeline(Options& options, bool once, const FileSettings& files = {}) {
  Pipeline pipeline{take_name(options), take_database(options, files)};
  pipeline.destination = take_rotating_destination(options, files);
  pipeline.take_settings(options, once);
  return pipeline;
}

// Reports a misspelling of `name`, `db` or `to` first. Without these keys nothing else is read, so a slip in
// one would be reported as its absence.
void refuse_misspelt_keys(const Options& pipeline) {
  std::vector<std::string> known{"name", "sink", "headers", "columns"};
  for (const Setting& flag : RunSettings::declared_settings()) known.emplace_back(flag.name);
  for (const auto& key : pipeline.remaining()) {
    const auto meant = nearest(key, known);
    const bool is_slip = meant != key && key.size() <= meant.size() + 1;
    if (is_slip && (meant == "name" || meant == "db" || meant == "to")) {
      pipeline.refuse(key, fmt::format("is not a setting; the nearest is \"{}\"", meant));
    }
  }
}

void take_process_settings(Options& options, RunSettings& settings, bool sets_up_log) {
  const auto format = log_format_setting.take(options);
  if (sets_up_log) log::set_format(format);
  settings.once = is_set(options, once_setting);
  settings.stall_timeout = stall_setting.take(options);
  settings.listen = admin::ListenSettings::take(options, admin::has_server());
  settings.fingerprint = options.fingerprint(options.asked_for());
  settings.log_level = log_level_setting.take(options);
  if (sets_up_log) log::set_level(settings.log_level);
}

RunSettings read_settings(const Invocation& invocation, bool sets_up_log) {
  RunSettings settings;
  Options given = invocation.options();
  const auto path = given.text(config_setting);
  if (!path) {
    take_process_settings(given, settings, sets_up_log);
    settings.pipelines.push_back(take_pipeline(given, settings.once));
    given.refuse_unknown();
    return settings;
  }

  settings.has_file = true;
  ConfigFile file = read_config_file(*path);
  const auto only = given.text(name_setting);
  const auto layered = [&](const Options& own) {
    Options options = invocation.environment;
    options.override_with(file.top_level);
    options.override_with(own);
    options.override_with(invocation.flags);
    options.text(config_setting);
    return options;
  };
  Options process = layered({});
  take_process_settings(process, settings, sets_up_log);
  for (Options& own : file.pipelines) {
    if (Options untaken = own; only && name_setting.take(untaken) != *only) continue;
    Options options = layered(own);
    for (const auto& name : process.asked_for()) {
      if (own.has(name)) own.refuse(name, "is for the whole process; move it above the first table");
      options.ignore(name);
    }
    refuse_misspelt_keys(own);
    file.resolve_database(options);
    auto fingerprint = options.fingerprint(options.remaining());
    Pipeline pipeline = take_pipeline(options, settings.once, file.file_settings);
    pipeline.fingerprint = std::move(fingerprint);
    options.refuse_unknown();
    if (std::ranges::count(settings.pipelines, pipeline.name, &Pipeline::name) > 0) {
      options.refuse(name_setting, "repeats another pipeline's name; give each its own `name`");
    }
    settings.pipelines.push_back(std::move(pipeline));
  }
  if (settings.pipelines.empty())
    given.refuse(name_setting, fmt::format("is not among the pipelines in {}", *path));
  return settings;
}

}  // namespace

SettingList RunSettings::declared_settings() {
  return concatenate(
      {{config_setting, db_flag, to_flag, sink_option_flag, name_setting, once_setting, stall_setting},
       source_settings(),
       Pipeline::declared_settings(),
       admin::ListenSettings::declared_settings(),
       {log_level_setting, log_format_setting}});
}

RunSettings RunSettings::read(const Invocation& invocation) { return read_settings(invocation, true); }

RunSettings RunSettings::reread(const Invocation& invocation) { return read_settings(invocation, false); }

}  // namespace outferry::cli

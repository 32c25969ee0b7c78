#include "retention/policy.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"

namespace outferry::retention {
namespace {

using history::Archive;

const Setting period_setting{
    "retention", "TIME|off",
    fmt::format("How long delivered events are kept ({}; for ever in a table of your own)",
                spell_duration(default_period))};

std::optional<Duration> take_period(Options& options) {
  const auto typed = options.text(period_setting);
  if (!typed) return std::nullopt;
  const auto word = lowercase(trim(*typed));
  if (word == "off" || word == "false" || word == "forever") return forever;
  // Zero is refused, since some users would mean "off" by it and others "at once".
  if (const auto period = parse_age(*typed); period >= std::chrono::seconds(1)) return period;
  options.refuse(period_setting,
                 "must be `off`, or at least a second with its unit, such as 30min, 12h or 7d");
}

}  // namespace

SettingList declared_settings() {
  return {period_setting, Archive::target_setting("Where pruned events go first (as it is; at first none)")};
}

RetentionSettings take_settings(Options& options) {
  return {take_period(options), Archive::take_target(options)};
}

void store_settings(Pipelines& pipelines, const std::string& pipeline, const RetentionSettings& given,
                    Overwrite overwrite) {
  if (!given.period && !given.archive) return;
  const RetentionSettings stored = pipelines.find(pipeline).value_or(StoredPipeline()).retention;
  const auto change = [&]<typename T>(const std::optional<T>& wanted, const std::optional<T>& old) {
    return wanted != old && (!old || overwrite == Overwrite::yes) ? wanted : std::nullopt;
  };
  const RetentionSettings changes{change(given.period, stored.period), change(given.archive, stored.archive)};
  if (changes.period || changes.archive) pipelines.set_retention(pipeline, changes);
}

Policy Policy::of(const std::vector<StoredPipeline>& pipelines) {
  Policy policy;
  for (const StoredPipeline& pipeline : pipelines) {
    if (pipeline.outbox == StoredPipeline::Outbox::user_table) continue;
    policy.pipelines.push_back(pipeline.name);
    if (const Duration period = pipeline.retention.period.value_or(default_period); period > policy.period) {
      policy.period = period;
      policy.longest = pipeline.name;
    }
    const Archive archive = pipeline.retention.archive.value_or(Archive{});
    if (!archive.is_none() && std::ranges::count(policy.archives, archive) == 0) {
      policy.archives.push_back(archive);
    }
  }
  return policy;
}

Archive Policy::archive() const {
  if (archives.size() <= 1) return archives.empty() ? Archive{} : archives.front();
  throw ConfigError("pipelines ask for different archives, {} and {}; give them the same --archive",
                    archives[0].describe(), archives[1].describe());
}

}  // namespace outferry::retention

#include "retention/policy.hpp"

#include <algorithm>

#include "databases/sql/pipelines.hpp"
#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"

namespace outferry::retention {
namespace {

std::optional<Duration> take_period(Options& options) {
  const auto typed = options.text("retention");
  if (!typed) return std::nullopt;
  const auto word = lowercase(trim(*typed));
  if (word == "off" || word == "false" || word == "forever") return forever;
  // Zero would read as "off" to some and as "at once" to others.
  if (const auto period = parse_age(*typed); period >= std::chrono::seconds(1)) return period;
  options.refuse("retention", "must be `off`, or at least a second with its unit, such as 30min, 12h or 7d");
}

}  // namespace

Wish read_wish(sql::Connection& connection, const std::string& pipeline) {
  const auto stored =
      connection.run({"SELECT retention_us, archive FROM {pipelines} WHERE name = ?", pipeline});
  Wish wish;
  for (const sql::Row row : stored.rows) {
    if (!row[0].is_null) wish.period = Duration(row[0].number);
    if (!row[1].is_null) wish.archive = Archive{row[1].string()};
  }
  return wish;
}

Wish Wish::take(Options& options) { return {take_period(options), Archive::take_target(options)}; }

void store_wish(sql::Connection& connection, const std::string& pipeline, const Wish& wish,
                Overwrite overwrite) {
  if (!wish.period && !wish.archive) return;
  const Wish stored = read_wish(connection, pipeline);
  const bool replaces = overwrite == Overwrite::yes;
  std::vector<sql::Statement> changes;
  if (wish.period && (!stored.period || (replaces && stored.period != wish.period))) {
    changes.emplace_back("retention_us = ?", wish.period->count());
  }
  if (wish.archive && (!stored.archive || (replaces && stored.archive->place != wish.archive->place))) {
    changes.emplace_back("archive = ?", wish.archive->place);
  }
  if (changes.empty()) return;
  sql::transaction(connection, [&] {
    sql::interrupt_pruning(connection);
    connection.run({"UPDATE {pipelines} SET ? WHERE name = ?", sql::list(changes), pipeline});
  });
}

bool is_managed(const Source& source) { return !source.settings().contains("table"); }

bool may_read_managed(const sql::StoredPipeline& pipeline) { return pipeline.table.value_or("").empty(); }

Policy Policy::read(const Database& database, sql::Connection& connection) {
  Policy policy;
  for (const auto& pipeline : sql::inspect_pipelines(database, connection)) {
    if (!may_read_managed(pipeline)) continue;
    policy.pipelines.push_back(pipeline.name);
    const Wish wish = read_wish(connection, pipeline.name);
    if (wish.period.value_or(default_period) > policy.period) {
      policy.period = wish.period.value_or(default_period);
      policy.longest = pipeline.name;
    }
    const Archive archive = wish.archive.value_or(Archive{});
    if (!archive.is_none() && std::ranges::count(policy.archives, archive.place, &Archive::place) == 0) {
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

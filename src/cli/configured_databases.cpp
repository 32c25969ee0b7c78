#include "cli/configured_databases.hpp"

#include <algorithm>
#include <cstdio>
#include <map>
#include "cli/adapters.hpp"
#include "cli/environment.hpp"
#include "cli/parallel.hpp"
#include "cli/pipeline_set.hpp"
#include "support/exhaustion.hpp"
#include "support/log.hpp"

namespace outferry::cli {
namespace {

// The invocation of `run` that reads the same file. Empty if the command is to use the database of --db.
// OUTFERRY_CONFIG yields to a database, because these commands are often run in the environment of `run`.
std::optional<Invocation> run_with_same_file(const Invocation& invocation, const SettingList& variables) {
  Options options = invocation.options();
  const auto path = options.text(all_databases_flag);
  if (!path || (options.has(db_flag) && !invocation.flags.has(all_databases_flag))) return std::nullopt;
  if (invocation.flags.has(db_flag)) options.refuse(db_flag, "does not go with --config; keep one");

  Invocation run{.environment = read_environment(variables)};
  run.flags.set("config", *path, options.origin(all_databases_flag));
  return run;
}

}  // namespace

std::optional<ConfiguredDatabases> ConfiguredDatabases::take(const Invocation& invocation) {
  const auto run = run_with_same_file(invocation, RunSettings::declared_settings());
  if (!run) return std::nullopt;
  PipelineSet set(RunSettings::reread(*run), PipelineSet::Parts::database_only);
  set.list_tenants();

  ConfiguredDatabases databases;
  databases.listing_problems_ = set.problems();
  std::map<const Database*, std::size_t> places;
  for (const auto& pipeline : set.pipelines()) {
    const auto [place, is_new] = places.emplace(pipeline->database.get(), places.size());
    if (is_new) databases.targets_.push_back({pipeline->database});
    databases.targets_[place->second].pipelines.push_back(pipeline);
  }
  return databases;
}

void ConfiguredDatabases::for_each(const std::function<void(std::size_t)>& work) {
  for_each_in_parallel(targets_.size(), [&](std::size_t index) {
    try {
      work(index);
    } catch (const std::exception& error) {
      targets_[index].error = explain(error);
    }
  });
}

void ConfiguredDatabases::require_success() const {
  std::fflush(stdout);
  std::size_t failed = 0;
  for (const Target& target : targets_) {
    if (target.error.empty()) continue;
    ++failed;
    log::error("pipeline {}: {}", target.pipelines.front()->name, target.error);
  }
  for (const auto& problem : listing_problems_) log::error("{}", problem);
  if (failed > 0)
    throw Error("{} of {} databases failed, as shown above; the others are done", failed, targets_.size());
  if (!listing_problems_.empty()) throw Error("some tenants were left out, as shown above");
}

std::shared_ptr<const Database> take_one_database(const Invocation& invocation, Options& options) {
  // OUTFERRY_PIPELINE would hide the other blocks, and the command may be meant for one of their databases.
  auto variables = RunSettings::declared_settings();
  std::erase_if(variables, [](const Setting& setting) { return setting.name == "pipeline"; });
  const auto run = run_with_same_file(invocation, variables);
  if (!run) return take_database(options);
  const auto settings = RunSettings::reread(*run);
  if (std::ranges::none_of(settings.blocks, [](const PipelineBlock& block) { return bool(block.tenants); })) {
    const auto pipelines = PipelineSet(settings, PipelineSet::Parts::database_only).pipelines();
    auto database = pipelines.front()->database;
    if (std::ranges::all_of(pipelines, [&](const auto& other) { return other->database == database; }))
      return database;
  }
  options.refuse(one_database_flag, "names tenants, or more than one database; choose one with --db");
}

}  // namespace outferry::cli

#include "retention/holds.hpp"

#include <fmt/core.h>

#include "databases/sql/pipelines.hpp"
#include "databases/sql/shards.hpp"
#include "replay/queue.hpp"
#include "retention/policy.hpp"

namespace outferry::retention {
namespace {

sql::Statement passed_by_all(const Source& source, std::vector<std::string> positions) {
  if (positions.empty()) return "1 = 0";
  if (const auto earliest = sql::earliest_of(source, positions)) positions = {*earliest};
  return sql::join(positions, " AND ", [&](const std::string& position) {
    return sql::Statement("(?)", source.passed(position));
  });
}

}  // namespace

Holds::Holds(const Database& database, sql::Connection& connection) {
  // First, so that whatever the reads below miss has changed it.
  const auto state = connection.run("SELECT revision, coalesce({server}, '') FROM {pruning}");
  revision_ = state.value().number;
  server_ = state.rows[0][1].string();

  for (const auto& pipeline : sql::inspect_pipelines(database, connection)) {
    if (!may_read_managed(pipeline)) continue;
    if (!pipeline.source) {
      holds_.push_back(
          {fmt::format("pipeline {}, whose stored settings cannot be read", pipeline.name), "1 = 0"});
      continue;
    }
    holds_.push_back(
        {"pipeline " + pipeline.name,
         passed_by_all(*pipeline.source, sql::shard_positions(connection, pipeline.name, *pipeline.source))});
    for (const replay::Replay& replay : replay::list_replays(connection, pipeline.name)) {
      if (replay.state != replay::State::unfinished || !replay.request.archive.is_none()) continue;
      holds_.push_back(
          {fmt::format("replay {} of pipeline {}", replay.number, pipeline.name), replay.passed()});
    }
  }
}

bool Holds::lock_if_current(sql::Connection& connection) const {
  const sql::Statement lock(
      "UPDATE {pruning} SET batches = batches + 1 WHERE revision = ? AND coalesce({server}, '') = ?",
      revision_, server_);
  return connection.run(lock).changed == 1;
}

}  // namespace outferry::retention

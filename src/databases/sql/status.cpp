#include "databases/sql/status.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "databases/sql/pipelines.hpp"
#include "databases/sql/shards.hpp"
#include "support/error.hpp"

namespace outferry::sql {
namespace {

// A snapshot of many thousands of open transactions fits several times.
constexpr std::int64_t max_position_bytes = 4 << 20;

std::optional<std::string> leader_of_all(const std::vector<std::optional<std::string>>& shard_leaders) {
  std::set<std::string> relays;
  for (const auto& leader : shard_leaders) {
    if (!leader) return std::nullopt;
    relays.insert(*leader);
  }
  return relays.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(relays, ", ")));
}

// An event is pending until every shard has passed it.
Backlog backlog_of_all(Connection& connection, const std::string& pipeline, const Source& source,
                       const std::vector<std::string>& positions) {
  if (const auto earliest = earliest_of(source, positions)) {
    return source.backlog(connection, {pipeline}, *earliest);
  }
  Backlog longest;
  for (std::int64_t shard = 0; shard < std::ssize(positions); ++shard) {
    const Backlog backlog = source.backlog(connection, {pipeline, shard}, positions[shard]);
    if (backlog.events > longest.events) longest = backlog;
  }
  return longest;
}

// `leases` has each shard's number and position, which is null if it is too large.
Backlog read_backlog(Connection& connection, const std::string& pipeline, const Source& source,
                     const Result& leases) {
  if (leases.rows.empty()) {
    throw ConfigError("the stored position is missing; `outferry pipeline remove {}` lets it start anew",
                      pipeline);
  }
  std::vector<std::string> positions;
  for (const Row row : leases.rows) {
    if (row[1].is_null) throw ConfigError("the stored position is damaged; use a new pipeline name");
    positions.push_back(source.adopt(connection, {pipeline, row[0].number}, row[1].string()));
  }
  return backlog_of_all(connection, pipeline, source, positions);
}

// Read in the order in which events move, so that one on its way is counted twice rather than missed.
PipelineStatus read_figures(Connection& connection, const std::string& pipeline, const Source* source) {
  PipelineStatus status;
  const Timestamp now = server_time(connection);
  const auto age = [&](std::optional<Timestamp> time) {
    return std::max(now - time.value_or(now), Duration(0));
  };

  status.intents =
      connection.run({"SELECT count(*) FROM {intents} WHERE pipeline = ?", pipeline}).value().number;

  status.replays =
      connection.run({"SELECT count(*) FROM {replays} WHERE pipeline = ? AND finished = 0", pipeline})
          .value()
          .number;

  const auto leases = connection.run(
      {"SELECT shard, CASE WHEN length(position) <= ? THEN position END, holder, abs(expires_us) > {now}, "
       "published, problem FROM {leases} WHERE pipeline = ? AND shard >= 0 ORDER BY shard",
       max_position_bytes, pipeline});
  for (const Row row : leases.rows) {
    status.shard_leaders.push_back(row[3].number != 0 ? std::optional(row[2].string()) : std::nullopt);
    status.published += row[4].number;
    if (row[3].number != 0 && !row[5].text.empty()) status.problem = row[5].text;
  }
  status.leader = leader_of_all(status.shard_leaders);
  if (source != nullptr) status.pending = read_backlog(connection, pipeline, *source, leases);
  status.oldest_pending = age(status.pending.oldest);

  const auto count_parked = [&](const char* state, std::int64_t& count) {
    const auto found = connection.run(
        {"SELECT count(*), min(created_us) FROM (SELECT created_us FROM {parked} WHERE state = ? AND "
         "pipeline = ? ORDER BY created_us LIMIT ?) AS oldest",
         state, pipeline, Backlog::exact_up_to + 1});
    count = std::min(found.value().number, Backlog::exact_up_to);
    status.parked_is_capped |= count < found.value().number;
    return age(found.rows[0][1].maybe_time());
  };
  count_parked("held", status.held);
  status.oldest_retrying = count_parked("retrying", status.retrying);
  count_parked("dead", status.dead);
  return status;
}

}  // namespace

PipelineStatus read_status(Connection& connection, const std::string& pipeline, const Source& source) {
  return read_figures(connection, pipeline, &source);
}

PipelineStatus read_ledger_status(Connection& connection, const std::string& pipeline) {
  return read_figures(connection, pipeline, nullptr);
}

}  // namespace outferry::sql

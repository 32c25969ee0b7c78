#include "databases/sql/shards.hpp"

#include "databases/sql/pipelines.hpp"
#include "support/error.hpp"

namespace outferry::sql {
namespace {

Statement shards_of(const std::string& pipeline) { return {"pipeline = ? AND shard >= 0", pipeline}; }

// Returns the obstacle, or else nothing, with every lease locked so that no relay can claim one.
std::string lock_idle_shards(Connection& connection, const std::string& pipeline, std::int64_t shards) {
  const auto idle = connection.run(
      {"SELECT shard FROM {leases} WHERE ? AND abs(expires_us) <= {now} {skip_locked}", shards_of(pipeline)});
  if (std::ssize(idle.rows) != shards) {
    return "a relay is running it; stop all its relays first (after a crash, wait for the lease to expire)";
  }
  const auto parked = connection.run({"SELECT count(*) FROM {parked} WHERE ?", shards_of(pipeline)});
  if (parked.value().number == 0) return {};
  return fmt::format("it has {} parked events; retry or discard them first", parked.value().number);
}

std::optional<std::string> common_start(Connection& connection, const std::string& pipeline,
                                        const Source& source) {
  const auto leases = connection.run({"SELECT position FROM {leases} WHERE ?", shards_of(pipeline)});
  if (leases.rows.size() > 1) return earliest_of(source, shard_positions(connection, pipeline, source));
  // A lone shard may have read the log until now.
  return source.adopt(connection, {pipeline},
                      connection.leave_log(leases.value().string(), Connection::Leaving::switch_to_polling));
}

// An epoch above all earlier ones shuts out a relay that was frozen under the old split.
void restart_shards(Connection& connection, const std::string& pipeline, const std::string& position,
                    std::int64_t from, std::int64_t to) {
  const auto old = connection.run(
      {"SELECT shard, epoch, published FROM {leases} WHERE ? ORDER BY shard", shards_of(pipeline)});
  std::int64_t epoch = 0;
  std::int64_t published_by_removed = 0;
  for (const Row row : old.rows) {
    epoch = std::max(epoch, row[1].number + 1);
    if (row[0].number >= to) published_by_removed += row[2].number;
  }
  if (to < from) connection.run({"DELETE FROM {leases} WHERE pipeline = ? AND shard >= ?", pipeline, to});
  for (std::int64_t shard = from; shard < to; ++shard) {
    connection.run({"INSERT INTO {leases} (pipeline, shard, position) VALUES (?, ?, '')", pipeline, shard});
  }
  connection.run(
      {"UPDATE {leases} SET holder = NULL, epoch = ?, position = ?, published = published + CASE shard WHEN "
       "0 THEN ? ELSE 0 END {stamp} WHERE ?",
       epoch, position, published_by_removed, shards_of(pipeline)});
  connection.run({"DELETE FROM {intents} WHERE ?", shards_of(pipeline)});
}

}  // namespace

std::int64_t count_shards(Connection& connection, const std::string& pipeline) {
  return connection.run({"SELECT count(*) FROM {leases} WHERE ?", shards_of(pipeline)}).value().number;
}

std::vector<std::string> shard_positions(Connection& connection, const std::string& pipeline,
                                         const Source& source) {
  const auto leases = connection.run(
      {"SELECT shard, position, epoch FROM {leases} WHERE ? ORDER BY shard", shards_of(pipeline)});
  std::vector<std::string> positions;
  positions.reserve(leases.rows.size());
  for (const Row row : leases.rows) {
    auto position = source.adopt(connection, {pipeline, row[0].number}, row[1].string());
    // A claim since the first read erases the sign that its position predates a restore.
    const auto claimed =
        connection.run({"SELECT position FROM {leases} WHERE pipeline = ? AND shard = ? AND epoch <> ?",
                        pipeline, row[0].number, row[2].number});
    positions.push_back(claimed.rows.empty() ? std::move(position) : claimed.value().string());
  }
  return positions;
}

std::optional<std::string> earliest_of(const Source& source, const std::vector<std::string>& positions) {
  if (positions.empty()) return std::nullopt;
  std::optional<std::string> earliest = positions.front();
  for (std::size_t i = 1; i < positions.size() && earliest; ++i) {
    earliest = source.earliest(*earliest, positions[i]);
  }
  return earliest;
}

void reshard(Connection& connection, const std::string& pipeline, const Source& source, std::int64_t shards) {
  if (count_shards(connection, pipeline) == shards) return;
  std::int64_t present = 0;
  std::string obstacle;
  transaction(connection, [&] {
    // This also makes relays that start together take turns.
    interrupt_pruning(connection);
    present = count_shards(connection, pipeline);
    if (present == shards) return;
    obstacle = lock_idle_shards(connection, pipeline, present);
    if (!obstacle.empty()) return;
    if (const auto position = common_start(connection, pipeline, source)) {
      const auto first = connection.run({"SELECT position FROM {leases} WHERE ?", shards_of(pipeline)});
      connection.leave_log(first.value().string(), Connection::Leaving::switch_to_polling);
      restart_shards(connection, pipeline, *position, present, shards);
    } else {
      obstacle = "its shards' positions cannot be merged yet; let it catch up with `run --once` first";
    }
  });
  if (obstacle.empty()) return;
  throw ConfigError("pipeline \"{}\" cannot go from {} to {} shards: {}", pipeline, present, shards,
                    obstacle);
}

}  // namespace outferry::sql

#include "store/sql/parked_ranges.hpp"

namespace outferry::sql {
namespace {

constexpr std::int64_t rows_per_range = 4096;

}  // namespace

void for_each_parked_range(Connection& connection, const Statement& chosen, Direction direction,
                           const std::function<void(const Statement& range)>& use) {
  const auto shards = connection.run({R"(
      SELECT pipeline, shard, min(ordinal) AS lowest, max(ordinal) AS highest FROM {parked} p
      WHERE ? GROUP BY pipeline, shard)",
                                      chosen});
  const bool ascends = direction == Direction::oldest_first;
  for (const Row shard : shards.rows) {
    const auto between = [&](std::int64_t first, std::int64_t last) {
      return Statement("pipeline = ? AND shard = ? AND ordinal BETWEEN ? AND ?", shard["pipeline"].text,
                       shard["shard"].number, first, last);
    };
    for (std::int64_t first = shard["lowest"].number, last = shard["highest"].number; first <= last;) {
      const auto found =
          connection.run({"SELECT ordinal FROM {parked} WHERE ? ORDER BY ordinal ? LIMIT 1 OFFSET ?",
                          between(first, last), Raw{ascends ? "ASC" : "DESC"}, rows_per_range - 1});
      if (found.rows.empty()) {
        use(between(first, last));
        break;
      }
      const std::int64_t edge = found.value().number;
      use(ascends ? between(first, edge) : between(edge, last));
      (ascends ? first : last) = ascends ? edge + 1 : edge - 1;
    }
  }
}

void delete_parked(Connection& connection, const Statement& shards, const Statement& may_go_on) {
  for_each_parked_range(connection, shards, Direction::newest_first, [&](const Statement& range) {
    connection.run({"DELETE FROM {parked} WHERE ? AND ?", range, may_go_on});
    connection.run({"DELETE FROM {intents} WHERE ? AND ?", range, may_go_on});
  });
}

}  // namespace outferry::sql

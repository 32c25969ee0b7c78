#include "store/sql/parked_ranges.hpp"

namespace outferry::sql {

void delete_parked(Connection& connection, const Statement& shards, const Statement& may_go_on) {
  constexpr std::int64_t rows_per_range = 4096;
  const auto leases = connection.run({R"(
      SELECT pipeline, shard, min(ordinal) AS lowest, max(ordinal) AS highest FROM {parked}
      WHERE ? GROUP BY pipeline, shard)",
                                      shards});
  for (const Row lease : leases.rows) {
    const auto between = [&](std::int64_t first, std::int64_t last) {
      return Statement("pipeline = ? AND shard = ? AND ordinal BETWEEN ? AND ?", lease["pipeline"].text,
                       lease["shard"].number, first, last);
    };
    const std::int64_t lowest = lease["lowest"].number;
    for (std::int64_t last = lease["highest"].number; last >= lowest;) {
      const auto edge =
          connection.run({"SELECT ordinal FROM {parked} WHERE ? ORDER BY ordinal DESC LIMIT 1 OFFSET ?",
                          between(lowest, last), rows_per_range - 1});
      const std::int64_t first = edge.rows.empty() ? lowest : edge.value().number;
      connection.run({"DELETE FROM {parked} WHERE ? AND ?", between(first, last), may_go_on});
      connection.run({"DELETE FROM {intents} WHERE ? AND ?", between(first, last), may_go_on});
      last = first - 1;
    }
  }
}

}  // namespace outferry::sql

#include "store/sql/pruning.hpp"

namespace outferry::sql {

PruneFence read_prune_fence(Connection& connection) {
  const auto found = connection.run("SELECT revision, coalesce({server}, '') AS server_name FROM {pruning}");
  return {found.rows[0]["revision"].number, found.rows[0]["server_name"].string()};
}

bool hold_prune_fence(Connection& connection, const PruneFence& fence) {
  const Statement lock(
      "UPDATE {pruning} SET batches = batches + 1 WHERE revision = ? AND coalesce({server}, '') = ?",
      fence.revision, fence.server);
  return connection.run(lock).changed == 1;
}

void interrupt_pruning(Connection& connection) {
  connection.run("UPDATE {pruning} SET revision = revision + 1");
}

bool try_take_archiving_turn(Connection& connection, Duration length) {
  const Statement take(
      "UPDATE {pruning} SET archiving_until_us = {now} + ? WHERE archiving_until_us <= {now}",
      length.count());
  return connection.run(take).changed > 0;
}

void end_archiving_turn(Connection& connection) {
  connection.run("UPDATE {pruning} SET archiving_until_us = 0");
}

Statement select_oversize_seqs() { return "SELECT seq FROM {parked} WHERE oversize > 0"; }

std::map<std::int64_t, std::string> find_oversize(Connection& connection, std::int64_t first_seq,
                                                  std::int64_t last_seq) {
  const auto found = connection.run(
      {"SELECT seq, pipeline FROM {parked} WHERE oversize > 0 AND seq BETWEEN ? AND ?", first_seq, last_seq});
  std::map<std::int64_t, std::string> pipelines;
  for (const Row row : found.rows) pipelines.emplace(row["seq"].number, row["pipeline"].text);
  return pipelines;
}

}  // namespace outferry::sql

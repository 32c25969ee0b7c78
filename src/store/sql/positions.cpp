#include "store/sql/positions.hpp"

#include "store/sql/lease_key.hpp"

namespace outferry::sql {

Statement lease_row(const ShardId& shard) { return {"{leases} WHERE ?", LeaseKey(shard).condition()}; }

StoredPosition read_position(Connection& connection, const ShardId& shard) {
  const auto lease = connection.run({"SELECT position, epoch FROM ?", lease_row(shard)});
  if (lease.rows.empty()) return {};
  return {lease.rows[0]["position"].string(), lease.rows[0]["epoch"].number};
}

bool replace_position(Connection& connection, const ShardId& shard, const StoredPosition& old,
                      const std::string& position) {
  const Statement update("UPDATE {leases} SET position = ? {stamp} WHERE ? AND position = ? AND epoch = ?",
                         position, LeaseKey(shard).condition(), old.text, old.epoch);
  return connection.run(update).changed == 1;
}

void touch_lease(Connection& connection, const ShardId& shard) {
  connection.run({"UPDATE {leases} SET position = position {stamp} WHERE ?", LeaseKey(shard).condition()});
}

std::vector<std::string> positions_starting_with(Connection& connection, const std::string& prefix) {
  return connection
      .run({"SELECT position FROM {leases} WHERE substr(position, 1, ?) = ?", literal(std::ssize(prefix)),
            prefix})
      .texts();
}

}  // namespace outferry::sql

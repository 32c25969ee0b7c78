#include "databases/postgres/cdc/erasures.hpp"

#include <algorithm>

#include "support/encoding.hpp"

namespace outferry::postgres::cdc {

void Erasures::add(sql::Connection& connection, const std::string& key) {
  connection.run(R"(
      DELETE FROM {erasures} WHERE log_end < (
        SELECT min((confirmed_flush_lsn - '0/0')::bigint) FROM pg_replication_slots
        WHERE database = current_database()))");
  connection.run({"INSERT INTO {erasures} VALUES (?, (pg_current_wal_insert_lsn() - '0/0')::bigint, {now})",
                  to_hex(sha256(key))});
}

Erasures::Erasures(sql::Connection& connection, Lsn from) {
  if (!connection.has_rows("SELECT 1 WHERE to_regclass('outferry.erasures') IS NOT NULL")) return;
  const auto found = connection.run(
      {"SELECT key_hash, log_end, at_us FROM {erasures} WHERE log_end >= ? ORDER BY at_us", from});
  for (const sql::Row row : found.rows) {
    const auto log_end = static_cast<Lsn>(row["log_end"].number);
    by_key_hash_[row["key_hash"].string()] = {log_end, row["at_us"].time()};
    last_log_end_ = std::max(last_log_end_, log_end);
  }
}

// The time is compared too, because after a restore new commits can have places in the log that an erasure
// had passed.
bool Erasures::covers(std::optional<std::string_view> key, Lsn commit, Timestamp committed_at) const {
  if (!key || commit >= last_log_end_) return false;
  const auto found = by_key_hash_.find(to_hex(sha256(*key)));
  return found != by_key_hash_.end() && commit < found->second.log_end && committed_at <= found->second.time;
}

}  // namespace outferry::postgres::cdc

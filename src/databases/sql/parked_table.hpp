#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ledger.hpp"
#include "databases/source.hpp"
#include "databases/sql/connection.hpp"

namespace outferry::sql {

// The columns of {parked} that record_from() reads, in its order.
inline constexpr const char* record_columns =
    "id, topic, event_key, payload, type, content_type, headers, created_us, seq, row_id, oversize, resend, "
    "partition_number";
// The same, with stand-ins for names that are over the limit, as release 0.1.0 parked them whole.
Statement bounded_record_columns(std::int64_t max_name_bytes, bool with_content);
Record record_from(Row row);

const char* name_of(ParkedState state);
std::string storable_error(const Parked& row);

// One shard's parked rows, as its leaseholder reads and changes them.
class ParkedTable {
 public:
  ParkedTable(Connection& connection, const ShardId& shard);

  // Appends the first rows of further lanes. False once there are no more.
  bool read_more_heads(std::vector<Parked>& heads);
  Load load(std::span<const Lane> lanes, BatchLimits limits, std::int64_t max_event_bytes);
  std::vector<Intent> intents();
  std::map<Ordinal, std::string> row_ids(const std::vector<Ordinal>& ordinals);

  void insert(const std::vector<Commit::NewRow>& rows);
  void update(const std::vector<Parked>& rows);
  void revive(const std::vector<Ordinal>& ordinals);
  void remove(const std::vector<Ordinal>& ordinals);

 private:
  Statement select_sizes(std::span<const Lane> lanes, std::size_t rows_per_lane) const;
  Statement among(std::span<const Ordinal> ordinals) const;

  Connection& connection_;
  ShardId shard_;
  Statement in_shard_;
};

}  // namespace outferry::sql

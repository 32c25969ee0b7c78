#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "core/shard.hpp"
#include "sql/statement.hpp"
#include "store/leases.hpp"
#include "store/replays.hpp"

namespace outferry::sql {

// Names the rows that belong to one lease in {leases}, {parked}, {intents} and {repairs}. A lease is a
// shard's or a replay's, and both kinds share the column `shard`, where replay N is stored as -N. Only this
// class knows that.
class LeaseKey {
 public:
  explicit LeaseKey(const ShardId& shard) : LeaseKey(shard.pipeline, shard.shard) {}
  explicit LeaseKey(const ReplayId& replay) : LeaseKey(replay.pipeline, -replay.number) {}

  const std::string& pipeline() const { return pipeline_; }
  ShardId id() const { return {pipeline_, stored_number_}; }
  // The values of the columns `pipeline` and `shard`, for an INSERT.
  Statement values() const { return {"?, ?", pipeline_, stored_number_}; }
  Statement condition() const { return {"pipeline = ? AND shard = ?", pipeline_, stored_number_}; }

  // A condition for the rows of all of a pipeline's shards, without those of its replays.
  static Statement of_all_shards(const std::string& pipeline) {
    return {"pipeline = ? AND shard >= 0", pipeline};
  }

  // A condition for the rows of the table with this alias that belong to the row of `{replays} r`.
  static Statement of_joined_replay(const char* alias) {
    return {"?.pipeline = r.pipeline AND ?.shard = -r.number", Raw{alias}, Raw{alias}};
  }

 private:
  LeaseKey(std::string pipeline, std::int64_t stored_number)
      : pipeline_(std::move(pipeline)), stored_number_(stored_number) {}

  std::string pipeline_;
  std::int64_t stored_number_;
};

// A condition for a lease's row as its holder left it. The epoch catches another relay's claim. The revision
// and the server catch a database that went back in time, where the holder's position could lie beyond events
// that have yet to be written.
inline Statement is_unchanged(const LeaseToken& token) {
  return {"? AND epoch = ? AND revision = ? AND {server} = ?", LeaseKey(token.shard).condition(), token.epoch,
          token.revision, token.server};
}

// A condition for the rows of {leases} that a relay holds now. A lease on offer has its expiry negated, which
// release 0.1.0 reads as expired, so that a standby of that release takes the offer too.
inline Statement is_held() { return "abs(expires_us) > {now}"; }

}  // namespace outferry::sql

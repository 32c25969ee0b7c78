#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "databases/postgres/common/lsn.hpp"
#include "sql/connection.hpp"

namespace outferry::postgres::cdc {

// The keys that were erased while the log still had events of theirs. Nothing can be deleted from the log, so
// readers pass over those events.
class Erasures {
 public:
  // Erases the key up to the present end of the log.
  static void add(sql::Connection& connection, const std::string& key);

  Erasures() = default;
  // Reads those that matter from this place in the log on.
  Erasures(sql::Connection& connection, Lsn from);

  // Whether the key was erased after the commit.
  bool covers(std::optional<std::string_view> key, Lsn commit, Timestamp committed_at) const;

 private:
  struct Moment {
    Lsn log_end = 0;
    Timestamp time;
  };

  std::map<std::string, Moment> by_key_hash_;
  Lsn last_log_end_ = 0;
};

}  // namespace outferry::postgres::cdc

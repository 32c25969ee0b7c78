#pragma once

#include <map>

#include "sources/table/time_format.hpp"
#include "sql/connection.hpp"

namespace outferry::postgres::cdc {

// Places times that have no zone exactly as polling does, by asking the database for its zone's offsets.
class ZoneOffsets {
 public:
  ZoneOffsets(sql::Connection& connection, table::TimeFormat format)
      : connection_(connection), format_(std::move(format)) {}

  // `local` is the time on the zone's clocks, read as if it were UTC.
  Timestamp to_utc(Timestamp local);

 private:
  sql::Connection& connection_;
  table::TimeFormat format_;
  std::map<Timestamp, Duration> offsets_;  // by quarter of an hour, within which no zone changes its offset
};

}  // namespace outferry::postgres::cdc

#include "databases/postgres/cdc/zone_offsets.hpp"

#include "databases/postgres/common/table_engine.hpp"
#include "support/moment.hpp"
#include "support/units.hpp"

namespace outferry::postgres::cdc {

Timestamp ZoneOffsets::to_utc(Timestamp local) {
  constexpr std::size_t max_known_offsets = 10'000;
  using Quarter = std::chrono::duration<std::int64_t, std::ratio<900>>;
  // A fixed offset is asked for once.
  const Timestamp quarter = format_.has_offset() ? Timestamp() : std::chrono::floor<Quarter>(local);
  if (!offsets_.contains(quarter)) {
    if (offsets_.size() == max_known_offsets) offsets_.clear();
    const auto time = table_engine().time_of({.name = "clock", .kind = table::Kind::local_time}, format_);
    const auto found = connection_.run(
        {"SELECT ? FROM (SELECT ?::timestamp AS clock) AS t", sql::Raw{time}, rfc3339(quarter)});
    offsets_[quarter] = found.value().time() - quarter;
  }
  return local + offsets_[quarter];
}

}  // namespace outferry::postgres::cdc

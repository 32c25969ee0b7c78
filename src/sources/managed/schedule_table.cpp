#include "sources/managed/schedule_table.hpp"

#include "sources/managed/event_rows.hpp"

namespace outferry::managed {

sql::Statement ScheduleTable::remove(sql::Connection& /*connection*/,
                                     std::span<const std::int64_t> seqs) const {
  return {"DELETE FROM {scheduled} WHERE ?", among(seqs)};
}

sql::Statement ScheduleTable::set_error(sql::Connection& /*connection*/, std::int64_t seq,
                                        const std::string& error) const {
  return {"UPDATE {scheduled} SET last_error = ? WHERE seq = ?", error, seq};
}

}  // namespace outferry::managed

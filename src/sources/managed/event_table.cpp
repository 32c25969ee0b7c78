#include "sources/managed/event_table.hpp"

#include "sources/managed/event_rows.hpp"

namespace outferry::managed {

sql::Statement EventTable::remove(std::span<const std::int64_t> seqs, const sql::Statement& condition) const {
  return {"DELETE FROM {events} WHERE ? AND ?", among(seqs), condition};
}

}  // namespace outferry::managed

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/ledger.hpp"
#include "sources/row_marker.hpp"
#include "store/sql/parked_table.hpp"

// The ledger's part in serving a user's table whose rows are marked. See set_aside.hpp for "set aside".
namespace outferry::sql {

// What one commit does to the table's rows, in three steps.
//
// The commit's own transaction locks none of these rows, because it takes several round trips and the
// application may write them too. Delivered rows are marked before that transaction. A crash in between loses
// nothing, since a mark says only what is true, and a row that was to be parked is read again.
class RowMarks {
 public:
  RowMarks(Connection& connection, RowMarker& marker, ParkedTable& parked, const Commit& commit);

  // Step 1, before the commit's transaction. Makes short transactions, each of which first calls
  // `hold_lease`.
  void mark_delivered(const std::function<void()>& hold_lease);
  // Step 2, in the commit's transaction.
  void set_aside_newly_parked();
  // Step 3, after the commit's transaction. Failures are noted only once the rows are set aside, because on
  // PostgreSQL rows that tie in the order column are read in the order of their `cmin`, which any update
  // changes.
  void note_newly_parked();

 private:
  struct Delivered {
    std::string_view row_id;
    std::optional<Ordinal> parked_as;  // by an earlier commit
  };
  // By row id: the latest attempts and error.
  using Notes = std::map<std::string_view, const Parked*>;

  void mark(std::span<const Delivered> rows);
  void write(const Notes& notes);

  Connection& connection_;
  RowMarker& marker_;
  ParkedTable& parked_;
  std::map<Ordinal, std::string> stored_row_ids_;
  std::vector<Delivered> delivered_;
  Notes earlier_;       // of rows that are delivered, or were set aside by an earlier commit
  Notes newly_parked_;  // and not delivered since
};

// Gives a row that an operator retried, or that was too large, the content that it now has in the table.
// A payload that the operator supplied stays.
void refresh_parked(RowMarker& marker, ParkedTable& parked, Load& load, std::int64_t max_event_bytes);

}  // namespace outferry::sql

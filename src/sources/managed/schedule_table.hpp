#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/schedule.hpp"
#include "sql/connection.hpp"
#include "store/sql/store_hooks.hpp"

namespace outferry::managed {

// The columns that a move copies from {scheduled} to {events}.
inline constexpr const char* moved_columns = R"(id, topic, "key", type, content_type, headers, payload)";

// What differs between SQL databases in the table of scheduled events, {scheduled}. Each database has one
// immutable instance.
class ScheduleTable {
 public:
  virtual ~ScheduleTable() = default;

  // See StoreHooks::find_remedy().
  virtual std::optional<std::string> find_remedy(sql::Connection& connection,
                                                 const sql::ColumnUse& use) const = 0;
  // What a move needs beyond the privileges on {scheduled} and {events}.
  virtual std::vector<sql::ColumnUse> further_uses() const { return {}; }

  // The due time as its index has it, and a value to compare that with.
  virtual sql::Statement due() const { return "due_at"; }
  virtual sql::Statement time_value(Timestamp time) const = 0;
  // A condition for the rows whose time has come by the database's clock.
  virtual sql::Statement is_due() const = 0;
  // An expression for the column "due_at" or "created_at". Selected, it gives microseconds since 1970.
  virtual sql::Statement time_in(const char* column) const = 0;
  // Selects whether any row is due.
  virtual sql::Statement has_due() const {
    return {"SELECT EXISTS (SELECT 1 FROM {scheduled} WHERE ?)", is_due()};
  }

  // Does Schedule::move_due() for the rows that meet the condition, which holds no text from a user. Moves
  // must exclude one another, or the second could pass over an event that the first has locked, and put a
  // later one of its key before it. A server must commit with no further word from this process, which may
  // be frozen while a cancel waits for one of the rows.
  virtual std::int64_t move(sql::Connection& connection, const sql::Statement& condition,
                            const MoveRequest& limits) const = 0;

  // A condition that takes the relays' turn to move, and is false if another has it. A relay must not lock a
  // row without it, since a move passes over a locked row.
  virtual sql::Statement takes_turn() const { return "1 = 1"; }

  // A DELETE of the rows with these numbers, and an UPDATE of one row's last_error. Neither may deadlock with
  // a writer's cancel.
  virtual sql::Statement remove(sql::Connection& connection, std::span<const std::int64_t> seqs) const;
  virtual sql::Statement set_error(sql::Connection& connection, std::int64_t seq,
                                   const std::string& error) const;
};

}  // namespace outferry::managed

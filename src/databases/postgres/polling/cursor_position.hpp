#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/shard.hpp"
#include "sql/connection.hpp"

namespace outferry::postgres {

// Which rows of outferry.events are done: those with seq <= high whose transaction had finished in the
// snapshot `seen`. A row with seq <= high that commits afterwards is "late".
struct CursorPosition {
  enum class Phase : std::uint8_t {
    steady,
    // Late rows up to the snapshot `target` are too many for one read, and are done up to seq `after`.
    late,
    // The tables were copied from a cluster with other transaction ids, to which `seen` belongs. The rows
    // that came with the copy are done up to seq `after`. `target` is this cluster just after the copy.
    copied,
  };

  std::int64_t high = 0;
  std::string seen = "1:1:";
  Phase phase = Phase::steady;
  std::int64_t after = 0;
  std::string target;
  // Set while rows may be arriving from another cluster, whose transaction ids mean nothing here. A row is
  // then done only if the transaction that put it into this cluster had finished too.
  bool by_arrival = false;

  // Throws ConfigError if the text is damaged.
  static CursorPosition parse(std::string_view stored);
  std::string text() const;
  // The position that has passed only what both have. Empty while a copy is being sent, since its snapshots
  // cannot be compared.
  static std::optional<CursorPosition> earliest(const CursorPosition& one, const CursorPosition& other);

  // A condition that holds only for rows that are done.
  sql::Statement is_done() const;
  // A subquery for the late rows, by index probes alone. `columns` are those of outferry.events. Rows from
  // another cluster are looked for within `gaps`, an int8multirange of `seq`.
  sql::Statement late_rows(const char* columns, const std::string& gaps,
                           const sql::Statement& condition = "true") const;
  // The condition for the rows that remain in this phase, which must not be `steady`.
  sql::Statement remaining_in_phase() const;
  CursorPosition after_phase() const;
  // A condition for the rows that a snapshot of this cluster sees, with those that came by a copy.
  sql::Statement seen_in(const std::string& snapshot) const;
};

// A condition that holds while logical replication writes to outferry.events.
sql::Statement is_subscribed();

// The position to go on from, which is a new one if the shard's lease row shows that it was copied.
CursorPosition resume_cursor(sql::Connection& connection, const ShardId& shard, CursorPosition stored);

}  // namespace outferry::postgres

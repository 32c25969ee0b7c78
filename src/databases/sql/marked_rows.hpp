#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/ledger.hpp"
#include "databases/marker.hpp"
#include "databases/source.hpp"

// The ledger's part in serving a table whose rows are marked. {set_aside} lists the unpublished rows that the
// reader must leave alone: those that are parked, and those that were discarded.
namespace outferry::sql {

// What one commit does to the table's rows, in three steps.
//
// The application may write these rows too, so the commit's own transaction, which takes several round trips,
// locks none of them. Delivered rows are marked before it. A crash in between loses nothing, since a mark
// says only what is true, and a row that was to be parked is read again.
class RowMarks {
 public:
  RowMarks(Connection& connection, const Marker& marker, const ShardId& shard, const Commit& commit);

  // Before the commit's transaction. Makes short transactions, each of which first calls `hold_lease`.
  void mark_delivered(const std::function<void()>& hold_lease);
  // In the commit's transaction.
  void set_aside_newly_parked();
  // After it. On PostgreSQL an update changes the row's `cmin`, which would cost a row that is not yet set
  // aside its place among those it ties with.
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
  const Marker& marker_;
  const ShardId& shard_;
  std::map<Ordinal, std::string> stored_row_ids_;
  std::vector<Delivered> delivered_;
  Notes earlier_;       // of rows that are delivered, or were set aside by an earlier commit
  Notes newly_parked_;  // and not delivered since
};

// Gives a row that an operator retried, or that was too large, the content that it now has in the table.
// A payload that the operator supplied stays.
void refresh_parked(Connection& connection, const Marker& marker, const ShardId& shard, Load& load,
                    std::int64_t max_event_bytes);

// These throw ConfigError if another pipeline owns the table.
void require_own_table(Connection& connection, const Marker& marker, const std::string& pipeline);
void take_table(Connection& connection, const Marker& marker, const std::string& pipeline);

}  // namespace outferry::sql

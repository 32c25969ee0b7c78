#include <algorithm>
#include <functional>
#include <limits>

#include "history/archive_file.hpp"
#include "sources/managed/event_rows.hpp"
#include "sources/managed/managed_table.hpp"
#include "sql/shared_rows.hpp"
#include "store/sql/pruning.hpp"
#include "store/sql/sql_store.hpp"

namespace outferry::managed {
namespace {

constexpr std::int64_t rows_per_batch = 5000;
constexpr std::int64_t bytes_per_batch = 8 << 20;
// A larger event goes to an archive file in pieces.
constexpr std::int64_t max_bytes_read_whole = 16 << 20;
constexpr std::int64_t rows_per_range_delete = 10'000;
constexpr std::int64_t max_row_bytes_in_range_delete = 2000;
constexpr Duration archiving_turn = std::chrono::seconds(15);

// A condition that holds only for the rows that the blocker no longer needs.
sql::Statement released_by(const PruneBlocker& blocker, const EventTable& table) {
  if (const auto range = blocker.replay_range) return {"(seq <= ? OR seq > ?)", range->after, range->last};
  if (blocker.positions.empty()) return "(1 = 0)";
  return {"(?)", sql::join(blocker.positions, " AND ", [&](const std::string& position) {
            return sql::Statement("(?)", table.delivered_predicate(position));
          })};
}

// One pass over the managed table, in the order of `seq`.
class PrunePass {
 public:
  PrunePass(sql::Connection& connection, const EventTable& table, const PruneRequest& request)
      : connection_(connection), table_(table), request_(request), now_(sql::server_time(connection)) {
    for (const PruneBlocker& blocker : request.blockers) {
      blocker_columns_.push_back(fmt::format("blocker_{}", released_.size()));
      released_.push_back(released_by(blocker, table));
    }
    if (table.partitions() != nullptr) partitions_ = table.partitions()->list(connection);
  }

  PruneReport run() {
    // Archiving empties a partition row by row, and only then is the partition dropped.
    const bool drops_whole = request_.archive.is_none() || request_.dry_run;
    if (drops_whole) drop_partitions(is_needed());
    report_.is_complete = remove_rows();
    if (!drops_whole && report_.is_complete) drop_partitions("1 = 1");
    return report_;
  }

 private:
  // What was found among the next rows.
  struct Survey {
    std::vector<std::int64_t> removable;
    std::int64_t last_seq;
    bool is_last = true;
    bool has_rows_that_stay = false;
    bool has_large_rows = false;
  };

  // Removes the expired rows, batch by batch. Returns whether the pass got to its end.
  bool remove_rows() {
    for (std::int64_t after = std::numeric_limits<std::int64_t>::min();
         request_.should_go_on(report_.removed);) {
      const Survey found = survey(after);
      if (request_.dry_run) {
        report_.removed += std::ssize(found.removable);
      } else if (!found.removable.empty()) {
        if (!(request_.archive.is_path() ? archive_and_remove(found.removable) : remove(found.removable)))
          return false;
      }
      if (found.is_last || (!request_.thorough && found.removable.empty() && found.has_rows_that_stay))
        return true;
      after = should_delete_by_range(found) ? delete_by_range(found.last_seq) : found.last_seq;
    }
    return false;
  }

  bool should_delete_by_range(const Survey& previous) const {
    return table_.can_delete_by_range() && !request_.dry_run && request_.archive.is_none() &&
           partitions_.empty() && std::ssize(previous.removable) == rows_per_batch &&
           !previous.has_large_rows;
  }

  // Deletes ranges of rows without a survey, for as long as every row goes, because a survey costs as much as
  // the delete. Returns the seq up to which no row is left.
  std::int64_t delete_by_range(std::int64_t after) {
    while (request_.should_go_on(report_.removed)) {
      std::int64_t removed = 0;
      sql::shared_rows_transaction(connection_, [&] {
        if (!sql::hold_prune_fence(connection_, request_.fence)) return;
        removed =
            connection_.run_last({"DELETE FROM {events} WHERE seq > ? AND seq <= ? AND ? <= ? AND NOT (?)",
                                  after, after + rows_per_range_delete, table_.content_bytes("events"),
                                  max_row_bytes_in_range_delete, is_needed()},
                                 rows_per_range_delete);
      });
      report_.removed += removed;
      if (removed < rows_per_range_delete) break;
      after += rows_per_range_delete;
    }
    return after;
  }

  Survey survey(std::int64_t after) {
    const auto is_blocked = [&](const sql::Statement& released) {
      return sql::Statement("CASE WHEN ? THEN 0 ELSE 1 END AS ?", released,
                            sql::Raw{blocker_columns_[&released - released_.data()]});
    };
    const auto found = connection_.run(
        {"SELECT seq, ? AS created, ? AS size, ? FROM {events} WHERE seq > ? ORDER BY seq LIMIT ?",
         table_.created(), table_.content_bytes("events"), sql::join(released_, ", ", is_blocked), after,
         rows_per_batch});
    Survey result{.last_seq = after, .is_last = std::ssize(found.rows) < rows_per_batch};
    if (found.rows.empty()) return result;
    sql::require_ascending(found, "seq");
    const auto oversize =
        sql::find_oversize(connection_, found.rows.front()["seq"].number, found.rows.back()["seq"].number);

    std::int64_t bytes = 0;
    for (const sql::Row row : found.rows) {
      if (bytes >= bytes_per_batch) {
        result.is_last = false;
        break;
      }
      result.last_seq = row["seq"].number;
      const Timestamp created(Duration(row["created"].number));
      // A row dated in the future says nothing about the age of those after it.
      bool stays = created >= request_.cutoff;
      if (stays && created > now_) continue;
      for (std::size_t blocker = 0; blocker < released_.size() && created < request_.cutoff; ++blocker) {
        if (!row[blocker_columns_[blocker]].is_true()) continue;
        ++report_.held[request_.blockers[blocker].owner];
        stays = true;
      }
      if (const auto parked = oversize.find(row["seq"].number); !stays && parked != oversize.end()) {
        ++report_.held["the oversize dead events of pipeline " + parked->second];
      } else if (stays || awaits_partition(created)) {
        result.has_rows_that_stay = true;
      } else {
        result.removable.push_back(row["seq"].number);
        result.has_large_rows |= row["size"].number > max_row_bytes_in_range_delete;
        bytes += row["size"].number;
      }
    }
    return result;
  }

  // A row stays if its whole partition will be dropped, since deleting it would only leave work for vacuum.
  bool awaits_partition(Timestamp created) {
    const auto covers = [&](const Partition& partition) { return partition.covers(created); };
    if (request_.dry_run && std::ranges::any_of(dropped_, covers)) return true;
    const auto partition = std::ranges::upper_bound(partitions_, created, {}, &Partition::end);
    if (partition == partitions_.end() || !covers(*partition)) return false;
    if (!request_.archive.is_none() && partition->end <= request_.cutoff) return false;
    ++report_.awaiting_partition;
    return true;
  }

  // Deletes the rows, after copying them to the archive table if there is one. Returns false if the fence is
  // stale.
  bool remove(const std::vector<std::int64_t>& seqs) {
    // The rows are judged again, since a restore may have given their numbers to other rows since the survey.
    const sql::Statement may_go("NOT (?)", is_needed());
    std::optional<std::int64_t> removed;
    sql::shared_rows_transaction(connection_, [&] {
      if (!sql::hold_prune_fence(connection_, request_.fence)) return;
      if (request_.archive.is_table()) {
        const sql::Raw columns{R"(seq, created_at, id, topic, "key", type, content_type, headers, payload)"};
        connection_.run({"INSERT INTO {archive} (?) SELECT ? FROM {events} WHERE ? AND ?", columns, columns,
                         among(seqs), may_go});
      }
      removed = connection_.run_last(table_.remove(seqs, may_go), std::ssize(seqs));
    });
    report_.removed += removed.value_or(0);
    return removed.has_value();
  }

  // Writes the rows to an archive file and then deletes them. No transaction is open while the file is
  // written, so a crash before the delete archives the batch twice.
  bool archive_and_remove(const std::vector<std::int64_t>& seqs) {
    // This empty delete fails if the real one would, so that a role that cannot delete writes no file.
    connection_.run("DELETE FROM {events} WHERE 1 = 0");
    if (!sql::try_take_archiving_turn(connection_, archiving_turn)) return false;

    const auto outbox_id = sql::outbox_id(connection_);
    const Batch batch = read_events(connection_, table_, "events", seqs, max_bytes_read_whole);
    const auto read_piece = std::bind_front(&PrunePass::read_piece, this);
    try {
      if (!batch.events.empty())
        history::write_archive_file(request_.archive.place, outbox_id, batch.events, read_piece);
    } catch (const Error&) {
      sql::end_archiving_turn(connection_);
      throw;
    }
    const bool is_current = remove(seqs);
    sql::end_archiving_turn(connection_);
    return is_current;
  }

  std::optional<std::string> read_piece(const Record& record, const history::Piece& piece) {
    const auto found =
        connection_.run({"SELECT ? FROM {events} WHERE seq = ? AND id = ?",
                         table_.bytes_at(piece.field, piece.offset, piece.size), record.seq, record.id});
    if (found.rows.empty()) throw Error("an event was deleted while it was being archived");
    return found.value().maybe_string();
  }

  sql::Statement is_needed() const {
    return {"(? AND ?) IS NOT TRUE OR seq IN (?)", table_.created_before(request_.cutoff),
            sql::join(released_, " AND ", std::identity()), sql::select_oversize_seqs()};
  }

  void drop_partitions(const sql::Statement& must_stay) {
    for (const Partition& partition : partitions_) {
      if (partition.end > request_.cutoff || !request_.should_go_on(report_.removed)) return;
      const Partitions& steps = *table_.partitions();
      std::optional<PartitionContents> contents;
      bool is_busy = false;
      sql::transaction(connection_, [&] {
        if (steps.pin(connection_, partition)) contents = steps.examine(connection_, partition, must_stay);
        if (!contents || request_.dry_run) return;
        is_busy = !sql::hold_prune_fence(connection_, request_.fence) ||
                  !steps.try_drop(connection_, partition, *contents);
      });
      if (is_busy) report_.busy_partitions.push_back(partition.name);
      if (is_busy || !contents) continue;
      report_.removed += contents->rows;
      ++report_.dropped_partitions;
      dropped_.push_back(partition);
    }
  }

  sql::Connection& connection_;
  const EventTable& table_;
  const PruneRequest& request_;
  Timestamp now_;
  std::vector<sql::Statement> released_;      // for each of the request's blockers, its released_by()
  std::vector<std::string> blocker_columns_;  // for each of them, its column in a survey
  std::vector<Partition> partitions_;
  std::vector<Partition> dropped_;
  PruneReport report_;
};

class Pruner final : public Pruning {
 public:
  Pruner(sql::Connection& connection, const EventTable& table) : connection_(connection), table_(table) {}

  std::optional<std::string> find_obstacle() override { return std::nullopt; }
  bool is_oldest_first() override { return true; }

  PruneReport prune(const PruneRequest& request) override {
    if (request.blockers.empty()) return {.is_complete = true};
    return PrunePass(connection_, table_, request).run();
  }

 private:
  sql::Connection& connection_;
  const EventTable& table_;
};

}  // namespace

std::unique_ptr<Pruning> make_pruner(sql::Connection& connection, const EventTable& table) {
  return std::make_unique<Pruner>(connection, table);
}

}  // namespace outferry::managed

#include "retention/pruner.hpp"

#include <algorithm>
#include <limits>

#include "databases/sql/odd_answer.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/shared_rows.hpp"
#include "retention/archive_file.hpp"
#include "retention/stored_events.hpp"
#include "support/error.hpp"

namespace outferry::retention {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t rows_per_batch = 5000;
constexpr std::int64_t bytes_per_batch = 8 << 20;
constexpr std::int64_t rows_per_sweep = 10'000;
constexpr std::int64_t max_swept_row_bytes = 2000;
constexpr Duration archiving_turn = 15s;

// A parked event that was too large to read has its payload in the outbox table alone.
constexpr const char* oversize_parked = "FROM {parked} WHERE oversize > 0";

}  // namespace

Pruner::Pruner(const EventTable& table, sql::Connection& connection, const Holds& holds, PruneRequest request)
    : table_(table),
      connection_(connection),
      holds_(holds),
      request_(std::move(request)),
      now_(sql::server_time(connection)),
      partitions_(table.partitions(connection)) {}

PruneReport Pruner::run() {
  if (holds_.all().empty()) return {.is_complete = true};
  // Archiving empties a partition row by row, and only then is it dropped.
  const bool drops_whole = request_.archive.is_none() || request_.dry_run;
  if (drops_whole) drop_partitions(is_needed());
  report_.is_complete = remove_rows();
  if (!drops_whole && report_.is_complete) drop_partitions("1 = 1");
  return report_;
}

bool Pruner::remove_rows() {
  for (std::int64_t after = std::numeric_limits<std::int64_t>::min();
       request_.should_go_on(report_.removed);) {
    const Stretch stretch = survey(after);
    if (request_.dry_run) {
      report_.removed += std::ssize(stretch.removable);
    } else if (!stretch.removable.empty()) {
      if (!(request_.archive.is_path() ? archive_and_remove(stretch.removable) : remove(stretch.removable)))
        return false;
    }
    if (stretch.is_last || (!request_.thorough && stretch.removable.empty() && stretch.has_rows_that_stay))
      return true;
    after = should_sweep_after(stretch) ? sweep(stretch.last_seq) : stretch.last_seq;
  }
  return false;
}

bool Pruner::should_sweep_after(const Stretch& stretch) const {
  return table_.can_sweep() && !request_.dry_run && request_.archive.is_none() && partitions_.empty() &&
         std::ssize(stretch.removable) == rows_per_batch && !stretch.has_large_rows;
}

// A survey costs as much as the delete. Where everything goes, the delete can do its own checking. Returns
// the seq up to which no row is left.
std::int64_t Pruner::sweep(std::int64_t after) {
  while (request_.should_go_on(report_.removed)) {
    std::int64_t removed = 0;
    sql::shared_rows_transaction(connection_, [&] {
      if (!holds_.lock_if_current(connection_)) return;
      removed = connection_.run_last(
          {"DELETE FROM {events} WHERE seq > ? AND seq <= ? AND ? <= ? AND NOT (?)", after,
           after + rows_per_sweep, table_.content_bytes(), max_swept_row_bytes, is_needed()},
          rows_per_sweep);
    });
    report_.removed += removed;
    if (removed < rows_per_sweep) break;
    after += rows_per_sweep;
  }
  return after;
}

Pruner::Stretch Pruner::survey(std::int64_t after) {
  const auto is_held = [](const Hold& hold) {
    return sql::Statement("CASE WHEN ? THEN 0 ELSE 1 END", hold.released);
  };
  const auto found = connection_.run({"SELECT seq, ?, ?, ? FROM {events} WHERE seq > ? ORDER BY seq LIMIT ?",
                                      table_.created(), table_.content_bytes(),
                                      sql::join(holds_.all(), ", ", is_held), after, rows_per_batch});
  Stretch stretch{.last_seq = after, .is_last = std::ssize(found.rows) < rows_per_batch};
  if (found.rows.empty()) return stretch;
  sql::require_ascending(found, 0);
  const auto parked =
      connection_.run({"SELECT seq, pipeline ? AND seq BETWEEN ? AND ?", sql::Statement(oversize_parked),
                       found.value().number, found.rows.back()[0].number});
  std::map<std::int64_t, std::string_view> oversize;
  for (const sql::Row row : parked.rows) oversize.emplace(row[0].number, row[1].text);

  std::int64_t bytes = 0;
  for (const sql::Row row : found.rows) {
    if (bytes >= bytes_per_batch) {
      stretch.is_last = false;
      break;
    }
    stretch.last_seq = row[0].number;
    const Timestamp created(Duration(row[1].number));
    // A row dated in the future says nothing about the age of those after it.
    bool stays = created >= request_.cutoff;
    if (stays && created > now_) continue;
    for (std::size_t hold = 0; hold < holds_.all().size() && created < request_.cutoff; ++hold) {
      if (row[3 + hold].number == 0) continue;
      ++report_.held[holds_.all()[hold].owner];
      stays = true;
    }
    if (const auto pinned = oversize.find(row[0].number); !stays && pinned != oversize.end()) {
      ++report_.held[fmt::format("the oversize dead events of pipeline {}", pinned->second)];
    } else if (stays || awaits_partition(created)) {
      stretch.has_rows_that_stay = true;
    } else {
      stretch.removable.push_back(row[0].number);
      stretch.has_large_rows |= row[2].number > max_swept_row_bytes;
      bytes += row[2].number;
    }
  }
  return stretch;
}

// Deleting from a partition that will be dropped would only leave work for vacuum.
bool Pruner::awaits_partition(Timestamp created) {
  const auto covers = [&](const Partition& partition) { return partition.covers(created); };
  if (request_.dry_run && std::ranges::any_of(dropped_, covers)) return true;
  const auto partition = std::ranges::upper_bound(partitions_, created, {}, &Partition::end);
  if (partition == partitions_.end() || !covers(*partition)) return false;
  if (!request_.archive.is_none() && partition->end <= request_.cutoff) return false;
  ++report_.awaiting_partition;
  return true;
}

bool Pruner::remove(const std::vector<std::int64_t>& seqs) {
  // A number may have been given to another row since the survey, as after a restore.
  const sql::Statement chosen("? AND NOT (?)", among(seqs), is_needed());
  std::optional<std::int64_t> removed;
  sql::shared_rows_transaction(connection_, [&] {
    if (!holds_.lock_if_current(connection_)) return;
    if (request_.archive.is_table()) {
      const sql::Raw columns{R"(seq, created_at, id, topic, "key", type, content_type, headers, payload)"};
      connection_.run({"INSERT INTO {archive} (?) SELECT ? FROM {events} WHERE ?", columns, columns, chosen});
    }
    removed = connection_.run_last(table_.remove(chosen, seqs), std::ssize(seqs));
  });
  report_.removed += removed.value_or(0);
  return removed.has_value();
}

// No transaction is open while the file is written. A crash after that archives the batch twice.
bool Pruner::archive_and_remove(const std::vector<std::int64_t>& seqs) {
  // Fails now if it would fail later, so that a role that cannot delete writes no file.
  connection_.run("DELETE FROM {events} WHERE 1 = 0");
  // Taking turns only spares the archive duplicates. Safety does not depend on it.
  const auto turn = connection_.run(
      {"UPDATE {pruning} SET archiving_until_us = {now} + ? WHERE archiving_until_us <= {now}",
       archiving_turn.count()});
  if (turn.changed == 0) return false;
  const sql::Statement end_turn("UPDATE {pruning} SET archiving_until_us = 0");

  const auto outbox_id = sql::outbox_id(connection_);
  const Batch batch =
      read_events(connection_, table_, "{events}", seqs, std::numeric_limits<std::int64_t>::max());
  try {
    if (!batch.events.empty()) write_archive_file(request_.archive.place, outbox_id, batch.events);
  } catch (const Error&) {
    connection_.run(end_turn);
    throw;
  }
  const bool is_current = remove(seqs);
  connection_.run(end_turn);
  return is_current;
}

sql::Statement Pruner::is_needed() const {
  const auto released = [](const Hold& hold) { return sql::Statement("(?)", hold.released); };
  return {"(? AND ?) IS NOT TRUE OR seq IN (SELECT seq ?)", table_.created_before(request_.cutoff),
          sql::join(holds_.all(), " AND ", released), sql::Statement(oversize_parked)};
}

void Pruner::drop_partitions(const sql::Statement& must_stay) {
  for (const Partition& partition : partitions_) {
    if (partition.end > request_.cutoff || !request_.should_go_on(report_.removed)) return;
    std::optional<PartitionContents> contents;
    bool is_busy = false;
    sql::transaction(connection_, [&] {
      if (table_.pin(connection_, partition)) contents = table_.examine(connection_, partition, must_stay);
      if (!contents || request_.dry_run) return;
      is_busy = !holds_.lock_if_current(connection_) || !table_.try_drop(connection_, partition, *contents);
    });
    if (is_busy) report_.busy_partitions.push_back(partition.name);
    if (is_busy || !contents) continue;
    report_.removed += contents->rows;
    ++report_.dropped_partitions;
    dropped_.push_back(partition);
  }
}

}  // namespace outferry::retention

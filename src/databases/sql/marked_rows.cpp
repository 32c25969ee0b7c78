#include "databases/sql/marked_rows.hpp"

#include <set>
#include <utility>

#include "core/overlong.hpp"
#include "databases/sql/parked_table.hpp"
#include "databases/sql/shared_rows.hpp"
#include "support/error.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t rows_per_statement = 500;
// Few enough for one statement on every database server.
constexpr std::size_t marks_per_transaction = 2048;

}  // namespace

// A commit may park a row and also update it or find it delivered. The parked table does not have it yet.
RowMarks::RowMarks(Connection& connection, const Marker& marker, const ShardId& shard, const Commit& commit)
    : connection_(connection), marker_(marker), shard_(shard) {
  std::vector<Ordinal> named = commit.delivered;
  for (const Parked& row : commit.updated) named.push_back(row.ordinal);
  stored_row_ids_ = ParkedTable(connection, shard).row_ids(named);

  const std::set<Ordinal> is_delivered(commit.delivered.begin(), commit.delivered.end());
  std::map<Ordinal, const Parked*> updates;
  for (const Parked& row : commit.updated) updates[row.ordinal] = &row;

  for (const auto& [ordinal, row_id] : stored_row_ids_) {
    if (updates.contains(ordinal)) earlier_[row_id] = updates[ordinal];
    if (is_delivered.contains(ordinal)) delivered_.push_back({row_id, ordinal});
  }
  for (const auto& [row, record] : commit.parked) {
    const Parked* latest = updates.contains(row.ordinal) ? updates[row.ordinal] : &row;
    if (is_delivered.contains(row.ordinal)) {
      earlier_[record->row_id] = latest;
      delivered_.push_back({record->row_id});
    } else {
      newly_parked_[record->row_id] = latest;
    }
  }
  for (const auto& [row, record] : commit.recovered) earlier_[record->row_id] = &row;
  for (const Record* record : commit.done) delivered_.push_back({record->row_id});
}

void RowMarks::mark_delivered(const std::function<void()>& hold_lease) {
  // First, since only an unpublished row takes a note.
  write(earlier_);
  in_chunks(delivered_, marks_per_transaction, [&](auto chunk) {
    shared_rows_transaction(connection_, [&] {
      hold_lease();
      mark(chunk);
    });
  });
}

// A parked row goes together with its mark. Left behind, it could not be read from the table again.
void RowMarks::mark(std::span<const Delivered> rows) {
  std::vector<std::string_view> row_ids;
  std::vector<std::string_view> were_set_aside;
  std::vector<Ordinal> ordinals;
  for (const Delivered& row : rows) {
    row_ids.push_back(row.row_id);
    if (!row.parked_as) continue;
    were_set_aside.push_back(row.row_id);
    ordinals.push_back(*row.parked_as);
  }
  ParkedTable(connection_, shard_).remove(ordinals);
  in_chunks(were_set_aside, rows_per_statement, [&](auto chunk) {
    connection_.run(
        {"DELETE FROM {set_aside} WHERE pipeline = ? AND row_id IN (?)", shard_.pipeline, list(chunk)});
  });
  marker_.mark_done(connection_, row_ids);
}

void RowMarks::set_aside_newly_parked() {
  std::vector<Statement> values;
  values.reserve(newly_parked_.size());
  for (const auto& [row_id, row] : newly_parked_) values.emplace_back("(?, ?)", shard_.pipeline, row_id);
  in_chunks(values, rows_per_statement, [&](auto chunk) {
    connection_.run({"INSERT INTO {set_aside} (pipeline, row_id) VALUES ? {or_nothing}", list(chunk)});
  });
}

void RowMarks::note_newly_parked() { write(newly_parked_); }

void RowMarks::write(const Notes& notes) {
  std::map<std::pair<std::int64_t, std::string>, std::vector<std::string_view>> alike;
  for (const auto& [row_id, row] : notes) {
    if (!row->last_error.empty()) alike[{row->attempts, storable_error(*row)}].push_back(row_id);
  }
  for (const auto& [note, row_ids] : alike)
    marker_.note_failure(connection_, row_ids, note.first, note.second);
}

void refresh_parked(Connection& connection, const Marker& marker, const ShardId& shard, Load& load,
                    std::int64_t max_event_bytes) {
  for (std::size_t index = 0; index < load.rows.size(); ++index) {
    Record& record = load.batch.events[index].record;
    if (record.resend == 0 && record.oversize == 0) continue;
    auto now = marker.read_again(connection, record.row_id, load.batch, max_event_bytes);
    if (!now) continue;
    const auto repairs =
        connection.run({"SELECT 1 FROM {repairs} WHERE pipeline = ? AND shard = ? AND ordinal = ? AND "
                        "applied_us IS NOT NULL",
                        shard.pipeline, shard.shard, load.rows[index].ordinal});
    if (!repairs.rows.empty()) now->payload = record.payload;
    // Its place among the parked rows depends on its key, and consumers may have seen its id.
    if (!overlong::has_stand_in(record)) {
      now->key = record.key;
      if (!record.id.empty()) now->id = record.id;
    }
    now->resend = record.resend;
    record = *now;
  }
}

void require_own_table(Connection& connection, const Marker& marker, const std::string& pipeline) {
  const auto table = marker.table_name(connection);
  const auto owner = connection.run({"SELECT pipeline FROM {tables} WHERE name = ?", table});
  if (owner.rows.empty() || owner.value().text == pipeline) return;
  throw ConfigError(
      "table {0} belongs to pipeline \"{1}\": a row has one published mark, so a second pipeline would miss "
      "events; run with --pipeline {1}, or `outferry pipeline remove {1}` first",
      table, owner.value().text);
}

void take_table(Connection& connection, const Marker& marker, const std::string& pipeline) {
  const auto table = marker.table_name(connection);
  if (connection.run({"SELECT 1 FROM {tables} WHERE name = ?", table}).rows.empty()) {
    connection.run({"INSERT INTO {tables} (name, pipeline) VALUES (?, ?) {or_nothing}", table, pipeline});
  }
  require_own_table(connection, marker, pipeline);
}

}  // namespace outferry::sql

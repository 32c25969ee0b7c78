#include "databases/postgres/cdc/managed_capture.hpp"

#include <algorithm>

#include "databases/postgres/cdc/publication.hpp"
#include "databases/postgres/cdc/slot.hpp"
#include "databases/postgres/polling/cursor_source.hpp"
#include "support/text.hpp"

namespace outferry::postgres::cdc {
namespace {

enum Column : std::uint8_t { created_at, id, topic, key, type, content_type, headers, payload, seq };

constexpr std::size_t integer_bytes = 8;

Record record_from(std::span<const Value> fields, Timestamp committed_at, Batch& owner) {
  const auto kept = [&](Column column) {
    return fields[column] ? Value(owner.keep(*fields[column])) : Value();
  };
  const auto time = fields[created_at].value_or("");
  return {.id = kept(id).value_or(""),
          .topic = kept(topic).value_or(""),
          .key = kept(key),
          .payload = kept(payload),
          .type = kept(type).value_or(""),
          .content_type = kept(content_type).value_or(""),
          .headers = kept(headers).value_or(""),
          .created_at = time.size() == integer_bytes ? time_from(integer_from(time)) : committed_at};
}

// Whether the ledger can store the value. Anyone can write a message with our prefix, and every event must be
// fit for parking.
bool is_storable(const Value& value) { return !value || is_storable_text(*value); }

}  // namespace

Record emitted_record(const LogicalMessage& message, Timestamp committed_at, Batch& owner) {
  Decoder decoder;
  std::span<const Value> fields;
  try {
    fields = decoder.decode_row(message.content);
  } catch (const Error&) {
    fields = {};
  }
  if (fields.size() == seq && std::ranges::all_of(fields.subspan(id, payload - id), is_storable)) {
    return record_from(fields, committed_at, owner);
  }
  return {.id = owner.keep("malformed-message-" + format_lsn(message.lsn)),
          .payload = owner.keep(message.content),
          .created_at = committed_at};
}

void ManagedCapture::check() {
  connection_.run("SELECT FROM {events} LIMIT 0");
  require_rows_in_log(connection_, table());
  const auto triggers = connection_.run(
      R"(
      SELECT count(*) FROM pg_trigger
      WHERE tgrelid = '{events}'::regclass AND tgenabled <> 'D' AND tgname IN ('count_early_deletion', 'count_truncation'))");
  if (triggers.value().number == 2) return;
  throw ConfigError(
      "outferry.events lacks the triggers that tell whether a lost slot lost events; run the output of "
      "`outferry init --print` again");
}

std::string ManagedCapture::find_missing(const LogPosition& position) {
  const auto count = count_log_only();
  if (count == position.log_only) return {};
  return fmt::format(
      "up to {} calls of outferry.emit() or early deletions from outferry.events left events that are in no "
      "table",
      std::abs(count - position.log_only));
}

Sample ManagedCapture::sample() {
  const auto count = count_log_only();
  // A count is settled once no transaction holds the sequence's lock, which nextval() takes and keeps until
  // its transaction has written the commit record.
  if (count != settled_ && connection_
                               .run(R"(
      SELECT 1 FROM pg_locks
      WHERE relation = '{log_only}'::regclass AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      LIMIT 1)")
                               .rows.empty()) {
    settled_ = count;
  }
  return {settled_, cursor_at_head(connection_)};
}

// The snapshot is repaired if its xmin is above its xmax, as transactions that rolled back can leave it.
void ManagedCapture::begin_handover(Connection& at_slot, const std::string& /*pipeline*/,
                                    LogPosition& position) {
  position.handover = at_slot
                          .run(
                              R"(
      SELECT CASE WHEN pg_snapshot_xmin(s) > pg_snapshot_xmax(s)
                  THEN pg_snapshot_xmin(s) || ':' || pg_snapshot_xmin(s) || ':' ELSE s::text END
      FROM pg_current_snapshot() AS s)")
                          .value()
                          .string();
  position.ahead = 0;
}

// Whether this connection sees all that `snapshot` sees. A commit that waits for a synchronous standby is in
// the log, and so before the slot, but is not visible yet.
bool ManagedCapture::sees_all_of(const std::string& snapshot) {
  return connection_.select_number({R"(
      SELECT pg_snapshot_xmax(own) >= pg_snapshot_xmax(wanted) AND NOT EXISTS (
               SELECT FROM pg_snapshot_xip(own) AS running WHERE pg_visible_in_snapshot(running, wanted))
      FROM pg_current_snapshot() AS own, CAST(? AS pg_snapshot) AS wanted)",
                                    snapshot}) != 0;
}

Batch ManagedCapture::read_handover(const ReaderStart& start, BatchLimits limits, LogPosition& position) {
  if (!cursor_) {
    if (!sees_all_of(position.handover)) return {};
    ReaderStart from = start;
    from.position = position.polling;
    cursor_.emplace(address_, from, false).stop_at(position.handover);
  }
  Batch batch = cursor_->read(limits);
  const bool is_last = batch.covers_start;
  batch.more = true;
  batch.covers_start = false;
  auto wrap = [base = position, is_last, polling_after = batch.position_after](const Batch& read,
                                                                               std::size_t done) {
    LogPosition after = base;
    after.polling = polling_after(read, done);
    if (is_last && done == read.events.size()) after.handover = LogPosition::none;
    return after;
  };
  position = wrap(batch, batch.events.size());
  batch.position_after = [wrap](const Batch& read, std::size_t done) { return wrap(read, done).text(); };
  if (is_last) cursor_.reset();
  return batch;
}

void ManagedCapture::bind(const Relation& relation) {
  std::ranges::transform(columns, places_.begin(), [&](std::string_view name) {
    const auto found = std::ranges::find(relation.columns, name);
    if (found == relation.columns.end()) throw ConfigError("outferry.events has lost its column {}", name);
    return found - relation.columns.begin();
  });
}

Record ManagedCapture::record_of(std::span<const Value> row, Timestamp committed_at, Batch& owner) {
  std::array<Value, columns.size()> fields;
  std::ranges::transform(places_, fields.begin(), [&](std::size_t place) { return row[place]; });
  Record record = record_from(fields, committed_at, owner);
  if (const auto number = fields[seq].value_or(""); !number.empty()) record.seq = integer_from(number);
  return record;
}

}  // namespace outferry::postgres::cdc

#include "sources/table/marking_reader.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

// A scan finds many batches at once, to spread its cost: each scan walks past the rows in flight, and may
// have to sort.
constexpr std::size_t fewest_batches_per_scan = 16;
// A scan may also walk past any number of rows that are not due or belong to another pipeline. The next scan
// is then made larger, up to a limit that bounds the memory of the queued ids.
constexpr std::size_t most_batches_per_scan = 256;
constexpr int drain_time_per_scan_time = 5;
constexpr auto inspection_interval = std::chrono::seconds(1);

}  // namespace

MarkingReader::MarkingReader(std::unique_ptr<sql::Connection> connection,
                             std::shared_ptr<const OutboxTable> table, const ReaderStart& start)
    : connection_(std::move(connection)),
      table_(std::move(table)),
      start_(start),
      pace_(*start.connect.cancel),
      last_at_start_(table_->last_in_order(*connection_)),
      next_inspection_at_(Clock::now() + inspection_interval) {
  // The statements are tried first, because rows that could be read but not marked would be sent again in
  // every term.
  table_->require_privileges(*connection_);
  const auto& sequences = table_->inspection().sequences;
  const auto found = sequences.find(table_->order().name);
  // With due times there is no floor, since a row below it can fall due at any moment.
  if (found != sequences.end() && !found->second.is_cached && !table_->layout().has_due_time())
    sequence_ = &found->second;
  if (last_at_start_) floor_.saw(*last_at_start_);
}

Batch MarkingReader::read(BatchLimits limits) {
  require_same_table();
  forget_recorded();
  if (handed_over_ == found_.size()) scan(limits.events * batches_for_next_scan());

  Batch batch;
  const auto before = forgotten_ + static_cast<std::int64_t>(handed_over_);
  if (handed_over_ < found_.size()) {
    fetch(limits, batch);
    sql::require_server(*connection_, start_.server);
  }
  if (!batch.events.empty()) pace_.hurry();
  batch.more = handed_over_ < found_.size() || !scan_was_complete_;
  batch.covers_start = has_scanned_start_ && handed_over_ == found_.size();
  batch.position_after = [before](const Batch& /*read*/, std::size_t done) {
    return fmt::format("{}{}", position_prefix, before + static_cast<std::int64_t>(done));
  };
  return batch;
}

void MarkingReader::acknowledge(const std::string& position) {
  recorded_ = parse_integer(position.substr(position_prefix.size())).value_or(0);
}

void MarkingReader::require_same_table() {
  if (Clock::now() < next_inspection_at_) return;
  if (!table_->is_same_as(OutboxTable(table_->engine(), table_->mapping(), *connection_))) {
    throw Error("table {} was altered", table_->name());
  }
  next_inspection_at_ = Clock::now() + inspection_interval;
}

// Forgets the rows that the ledger has recorded. Call this only before a scan begins: a scan that began
// before the ledger's commit would still see these rows.
void MarkingReader::forget_recorded() {
  const std::int64_t count = recorded_ - forgotten_;
  found_.erase(found_.begin(), found_.begin() + count);
  handed_over_ -= count;
  forgotten_ += count;
}

std::size_t MarkingReader::batches_for_next_scan() {
  if (scan_was_complete_ || scan_time_ == Duration::zero()) {
    batches_per_scan_ = fewest_batches_per_scan;
  } else if (Clock::now() - scanned_at_ < drain_time_per_scan_time * scan_time_) {
    batches_per_scan_ = std::min(batches_per_scan_ * 4, most_batches_per_scan);
  }
  return batches_per_scan_;
}

void MarkingReader::scan(std::size_t wanted) {
  if (sequence_ != nullptr && floor_.wants_writers(Clock::now())) {
    floor_.set_writers(Clock::now(), table_->engine().writers(*connection_, *sequence_));
  }
  const Instant started_at = Clock::now();
  const std::size_t limit = found_.size() + wanted;
  const auto pending =
      table_->scan(*connection_, start_.shard.pipeline, floor_.begin_scan(started_at), limit);
  ScanFloor::Findings findings{.is_complete = pending.rows.size() < limit};

  const std::unordered_set<std::string_view> in_flight(found_.begin(), found_.end());
  std::unordered_set<std::string_view> seen(pending.rows.size());
  const auto tag = tag_of(table_->layout().row_key);
  for (const sql::Row row : pending.rows) {
    const auto row_id = row["row_id"].text;
    const auto order = row["order_value"].maybe_number();
    if (!seen.insert(row_id).second) table_->refuse_key("several rows have the same key");
    if (order) findings.last = order;
    if (in_flight.contains(row_id)) continue;
    if (parse_key(row_id, tag).empty()) table_->refuse_key("a row has a null or unusable key");
    if (!findings.first_new) findings.first_new = order;
    found_.emplace_back(row_id);
  }
  scanned_at_ = Clock::now();
  floor_.end_scan(scanned_at_, findings);
  scan_time_ = std::chrono::duration_cast<Duration>(scanned_at_ - started_at);
  scan_was_complete_ = findings.is_complete;
  has_scanned_start_ |= findings.is_complete || findings.last > last_at_start_;
}

// Fetches the next scanned rows into the batch. Each row first gets an equal share of the byte limit, and
// larger rows that turn out to belong in the batch are fetched again, because sizes are costly to ask for
// beforehand.
void MarkingReader::fetch(BatchLimits limits, Batch& batch) {
  const auto first = found_.begin() + static_cast<std::ptrdiff_t>(handed_over_);
  const auto count = std::min({rows_per_fetch_, limits.events, found_.size() - handed_over_});
  std::vector<std::string_view> row_ids(first, first + static_cast<std::ptrdiff_t>(count));
  const auto share = static_cast<std::int64_t>(2 * limits.bytes / count);
  Fetched fetched;
  table_->fetch(*connection_, row_ids, std::min(share, start_.max_event_bytes), fetched);

  std::vector<std::string_view> larger;
  std::size_t taken = 0;
  std::size_t bytes = 0;
  for (; taken < count && bytes < limits.bytes; ++taken) {
    const auto row = fetched.by_row_id.find(row_ids[taken]);
    if (row == fetched.by_row_id.end()) continue;
    bytes += OutboxTable::content_bytes(row->second);
    // An oversize row is fetched again too, since its names may have been left out.
    if (!OutboxTable::has_content(row->second)) larger.push_back(row->first);
  }
  table_->fetch(*connection_, larger, start_.max_event_bytes, fetched);
  if (taken < count || count == rows_per_fetch_) rows_per_fetch_ = taken < count ? taken : taken * 2;

  batch.events.reserve(taken);
  for (const auto row_id : std::span(row_ids).first(taken)) {
    const auto row = fetched.by_row_id.find(row_id);
    if (row == fetched.by_row_id.end()) continue;
    batch.events.push_back({table_->to_record(row->second, batch, start_.max_event_bytes)});
  }
  // Rows that were not fetched have been marked or deleted by someone else since the scan.
  const auto is_gone = [&](const std::string& row_id) { return !fetched.by_row_id.contains(row_id); };
  const auto end = first + static_cast<std::ptrdiff_t>(taken);
  if (const auto gone = std::find_if(first, end, is_gone);
      gone != end && std::exchange(last_gone_, *gone) == *gone) {
    table_->refuse_key("an unpublished row cannot be found by its key");
  }
  found_.erase(std::remove_if(first, end, is_gone), end);
  handed_over_ += batch.events.size();
}

}  // namespace outferry::table

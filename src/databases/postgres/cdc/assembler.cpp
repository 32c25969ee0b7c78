#include "databases/postgres/cdc/assembler.hpp"

#include <utility>

#include "databases/postgres/cdc/managed_capture.hpp"
#include "support/log.hpp"

namespace outferry::postgres::cdc {
namespace {

constexpr std::size_t max_samples = 256;
constexpr std::string_view emit_prefix = "outferry";

}  // namespace

Assembler::Assembler(Capture& capture, std::uint32_t table, LogPosition from, std::string pipeline,
                     Erasures erasures)
    : capture_(capture),
      table_(table),
      pipeline_(std::move(pipeline)),
      erasures_(std::move(erasures)),
      position_(std::move(from)) {}

void Assembler::add(const Frame& frame) {
  std::visit([this](const auto& content) { on(content); }, frame);
}

void Assembler::expect(Sample sample) {
  if (samples_.size() == max_samples) samples_.pop_back();
  samples_.push_back(std::move(sample));
  if (!open_) advance_to(position_.lsn);
}

void Assembler::note_vanished_row() {
  position_.rows_vanish = true;
  for (LogPosition& base : bases_) base.rows_vanish = true;
}

void Assembler::advance_to(Lsn lsn) {
  if (lsn > position_.lsn) {
    position_.lsn = lsn;
    position_.skip = 0;
  }
  for (; !samples_.empty() && samples_.front().lsn <= position_.lsn; samples_.pop_front()) {
    Sample& sample = samples_.front();
    position_.log_only = sample.log_only.value_or(position_.log_only);
    if (sample.polling) position_.polling = std::move(*sample.polling);
    position_.ahead = 0;
    base_is_stale_ = true;
  }
}

// A keepalive moves the position only between transactions. Inside one, it says nothing of the events to
// come.
void Assembler::on(const Keepalive& keepalive) {
  if (!open_) advance_to(keepalive.sent);
}

// The position moves to the new transaction's commit LSN: transactions come in commit order, so all earlier
// ones have been seen.
void Assembler::on(const Begin& begin) {
  if (open_) throw Error("the replication stream began a transaction inside another");
  open_ = begin;
  events_in_open_ = 0;
  advance_to(begin.commit);
}

void Assembler::on(const End& end) {
  if (!open_) throw Error("the replication stream ended a transaction that it had not begun");
  open_.reset();
  advance_to(end.after_commit);
}

void Assembler::on(const Relation& relation) {
  if (relation.oid != table_) return;
  capture_.bind(relation);
  columns_ = relation.columns.size();
}

void Assembler::on(const Insert& insert) {
  if (insert.relation != table_) {
    if (other_relations_.insert(insert.relation).second) {
      log::write(
          log::Level::warn,
          fmt::format("the publication also has the table with oid {}, whose rows are not sent as events",
                      insert.relation),
          pipeline_);
    }
    return;
  }
  if (columns_ == 0 || insert.values.size() != columns_)
    throw Error("a replicated row does not fit its table");
  // A row is counted even if it is not selected, so that a position means the same under any filter.
  if (!count_event() || !capture_.selects(insert.values)) return;
  ++position_.ahead;
  append(capture_.record_of(insert.values, time_from(open_->committed_at), batch_));
}

// Messages that are not transactional are ignored, because they outlive a rollback.
void Assembler::on(const LogicalMessage& message) {
  if (!capture_.is_managed() || message.prefix != emit_prefix || !message.is_transactional) return;
  if (count_event()) append(emitted_record(message, time_from(open_->committed_at), batch_));
}

// Counts an event of the open transaction. Returns false if the position has passed the event, which happens
// because the server sends a transaction again from its start.
bool Assembler::count_event() {
  if (!open_) throw Error("the replication stream has an event outside a transaction");
  ++events_in_open_;
  if (open_->commit < position_.lsn || events_in_open_ <= position_.skip) return false;
  position_.skip = events_in_open_;
  if (transactions_.empty() || transactions_.back() != open_->xid) transactions_.push_back(open_->xid);
  return true;
}

void Assembler::append(const Record& record) {
  const bool is_erased = open_ && erasures_.covers(record.key, open_->commit, time_from(open_->committed_at));
  batch_.events.push_back({.record = record, .skipped = is_erased});
  if (std::exchange(base_is_stale_, false)) bases_.push_back(position_);
  marks_.push_back({bases_.size() - 1, position_.lsn, position_.skip, position_.ahead});
}

Batch Assembler::take() {
  batch_.position_after = [end = position_, bases = std::exchange(bases_, {}),
                           marks = std::exchange(marks_, {})](const Batch& /*batch*/, std::size_t done) {
    if (done == marks.size()) return end.text();
    const Mark& mark = marks[done - 1];
    LogPosition position = bases[mark.base];
    position.lsn = mark.lsn;
    position.skip = mark.skip;
    position.ahead = mark.ahead;
    return position.text();
  };
  base_is_stale_ = true;
  transactions_.clear();
  return std::exchange(batch_, {});
}

}  // namespace outferry::postgres::cdc

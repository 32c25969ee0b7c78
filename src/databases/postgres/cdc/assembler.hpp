#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "databases/postgres/cdc/capture.hpp"
#include "databases/postgres/cdc/erasures.hpp"

namespace outferry::postgres::cdc {

// Turns frames into batches in which every event has a position, inside a transaction of any size too.
class Assembler {
 public:
  Assembler(Capture& capture, std::uint32_t table, LogPosition from, std::string pipeline,
            Erasures erasures = {});

  void add(const Frame& frame);
  // Remembers a sample of the table, which the log position adopts on reaching the sample's LSN.
  void expect(Sample sample);
  void note_vanished_row();

  const LogPosition& position() const { return position_; }
  const Batch& batch() const { return batch_; }
  // The ids of the transactions that wrote the batch's events.
  const std::vector<std::uint32_t>& transactions() const { return transactions_; }

  // Returns the events added since the last call, with the position after all frames so far.
  Batch take();

 private:
  // A position, stored as an index into `bases_` and the fields that differ from that base.
  struct Mark {
    std::size_t base;
    Lsn lsn;
    std::int64_t skip;
    std::int64_t ahead;
  };

  void on(const Keepalive& keepalive);
  void on(const Begin& begin);
  void on(const End& end);
  void on(const Relation& relation);
  void on(const Insert& insert);
  void on(const LogicalMessage& message);
  void on(const Ignored& /*change*/) {}

  void advance_to(Lsn lsn);
  bool count_event();
  void append(const Record& record);

  Capture& capture_;
  std::uint32_t table_;
  std::string pipeline_;
  Erasures erasures_;
  LogPosition position_;
  std::deque<Sample> samples_;
  std::size_t columns_ = 0;
  std::set<std::uint32_t> other_relations_;

  std::optional<Begin> open_;
  std::int64_t events_in_open_ = 0;

  Batch batch_;
  std::vector<std::uint32_t> transactions_;
  std::vector<LogPosition> bases_;
  bool base_is_stale_ = true;
  std::vector<Mark> marks_;
};

}  // namespace outferry::postgres::cdc

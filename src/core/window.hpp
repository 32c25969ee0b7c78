#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "core/entry.hpp"

namespace outferry {

// The events that have been read but not recorded. Its watermark is the longest prefix in which every
// event is done or bound for the parked table; a commit moves the position there.
class Window {
 public:
  explicit Window(Ordinal first) : first_(first), watermark_(first), taken_(first) {}

  // Calls admit(Entry&) for each event, in order. Entries keep their address until they are recorded.
  template <typename Admit>
  void append(Batch batch, Admit admit) {
    for (const Event& event : store(std::move(batch)).events) {
      admit(entries_.emplace_back(Entry{.event = &event, .ordinal = end()}));
    }
  }

  // Adds to `commit` the events that the watermark has passed, and returns the ordinal after the last. Stops
  // early once `most_parked` is reached. The records stay valid until drop_recorded().
  Ordinal take_settled(Commit& commit, BatchLimits most_parked);
  void drop_recorded();

  Ordinal begin() const { return first_; }  // every earlier event is recorded
  Ordinal end() const { return first_ + static_cast<Ordinal>(entries_.size()); }
  Ordinal watermark();
  Entry& at_watermark() { return entries_[watermark() - first_]; }  // requires watermark() < end()
  const std::shared_ptr<const Batch>& batch_of(Ordinal ordinal) const;
  std::size_t size() const { return entries_.size(); }
  std::size_t bytes() const { return bytes_; }
  const Record& oldest() const { return entries_.front().event->record; }  // requires size() > 0

 private:
  const Batch& store(Batch batch);

  struct Span {
    std::shared_ptr<const Batch> batch;
    Ordinal begin;
  };

  std::deque<Span> batches_;
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  Ordinal first_;
  Ordinal watermark_;
  Ordinal taken_;  // the end of the commit under way
  std::size_t batches_taken_ = 0;
};

}  // namespace outferry

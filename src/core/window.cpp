#include "core/window.hpp"

#include <algorithm>

namespace outferry {

const Batch& Window::store(Batch batch) {
  // The last batch is dropped if it is empty: it carries only a position, which the new batch supersedes.
  if (batches_.size() > batches_taken_ && batches_.back().batch->events.empty()) {
    bytes_ -= batches_.back().batch->bytes;
    batches_.pop_back();
  }
  bytes_ += batch.bytes;
  return *batches_.emplace_back(Span{std::make_shared<Batch>(std::move(batch)), end()}).batch;
}

const std::shared_ptr<const Batch>& Window::batch_of(Ordinal ordinal) const {
  return std::prev(std::ranges::upper_bound(batches_, ordinal, {}, &Span::begin))->batch;
}

Ordinal Window::watermark() {
  while (watermark_ < end() && entries_[watermark_ - first_].is_settled()) ++watermark_;
  return watermark_;
}

Ordinal Window::take_settled(Commit& commit, BatchLimits most_parked) {
  assert(taken_ == first_ && batches_taken_ == 0);
  commit.next_ordinal = end();
  std::size_t parked_bytes = 0;
  for (const Ordinal settled = watermark(); taken_ < settled; ++taken_) {
    if (commit.parked.size() >= most_parked.events || parked_bytes >= most_parked.bytes) break;
    Entry& entry = entries_[taken_ - first_];
    const Record& record = entry.event->record;
    if (entry.state == Entry::State::parked) {
      commit.parked.push_back({std::move(entry.trouble->row), &record});
      parked_bytes += record.bytes();
    } else if (!record.row_id.empty()) {
      commit.done.push_back(&record);
      if (!entry.trouble) continue;
      entry.trouble->row.attempts = entry.trouble->tries.attempts;
      commit.recovered.push_back({std::move(entry.trouble->row), &record});
    }
  }

  const Span* last = nullptr;
  for (const Span& span : batches_) {
    const bool whole = span.begin + std::ssize(span.batch->events) <= taken_;
    if (whole || std::max(span.begin, first_) < taken_) last = &span;
    if (!whole) break;
    ++batches_taken_;
  }
  if (last != nullptr) {
    const auto done = std::min<std::size_t>(taken_ - last->begin, last->batch->events.size());
    commit.position = last->batch->position_after(*last->batch, done);
  }
  return taken_;
}

void Window::drop_recorded() {
  entries_.erase(entries_.begin(), entries_.begin() + (taken_ - first_));
  first_ = taken_;
  for (; batches_taken_ > 0; --batches_taken_) {
    bytes_ -= batches_.front().batch->bytes;
    batches_.pop_front();
  }
}

}  // namespace outferry

#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/entry.hpp"

namespace outferry {

// Entries of parked events that came into memory together, and are freed together.
struct LoadedGroup {
  std::shared_ptr<const Batch> batch;
  std::vector<Entry> entries;
  std::size_t unsettled = 1;
  bool is_evicted = false;  // one event that was parked while its send was in flight
  std::list<LoadedGroup>::iterator self;
};

// Owns the parked events that are in memory, and counts their size.
class LoadedRows {
 public:
  // Adds a group with one reference, which the caller gives up with release().
  LoadedGroup& add(std::shared_ptr<const Batch> batch, bool is_evicted) {
    LoadedGroup& group =
        groups_.emplace_front(LoadedGroup{.batch = std::move(batch), .is_evicted = is_evicted});
    group.self = groups_.begin();
    if (!is_evicted) {
      loaded_.events += group.batch->events.size();
      loaded_.bytes += group.batch->bytes;
    } else if (evicted_per_batch_[group.batch.get()]++ == 0) {
      evicted_bytes_ += group.batch->bytes;
    }
    return group;
  }

  void release(LoadedGroup& group) {
    if (--group.unsettled > 0) return;
    if (!group.is_evicted) {
      loaded_.events -= group.batch->events.size();
      loaded_.bytes -= group.batch->bytes;
    } else if (--evicted_per_batch_[group.batch.get()] == 0) {
      evicted_per_batch_.erase(group.batch.get());
      evicted_bytes_ -= group.batch->bytes;
    }
    groups_.erase(group.self);
  }

  bool empty() const { return groups_.empty(); }
  BatchLimits loaded() const { return loaded_; }
  bool has_evicted() const { return !evicted_per_batch_.empty(); }
  std::size_t evicted_bytes() const { return evicted_bytes_; }

 private:
  std::list<LoadedGroup> groups_;
  BatchLimits loaded_{0, 0};
  std::unordered_map<const Batch*, std::size_t> evicted_per_batch_;
  std::size_t evicted_bytes_ = 0;
};

}  // namespace outferry

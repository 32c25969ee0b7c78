#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.hpp"
#include "core/time.hpp"

namespace outferry {

// An event as the outbox stores it. Nothing in it has been validated.
struct Record {
  std::string_view id;
  std::string_view topic;
  std::optional<std::string_view> key;
  std::optional<std::string_view> payload;
  std::string_view type;
  std::string_view content_type;
  std::string_view headers;  // a JSON object, or empty
  Timestamp created_at;
  std::int64_t seq = 0;     // its place in the managed table
  std::string_view row_id;  // its primary key in a table whose rows are marked once delivered
  // The event's size if it is over the size limit, or else zero. The payload and headers of an oversize event
  // are left in the table.
  std::int64_t oversize = 0;
  std::int64_t resend = 0;  // see Message::resend
  std::optional<std::int32_t> partition;

  std::size_t bytes() const {
    return id.size() + topic.size() + key.value_or("").size() + payload.value_or("").size() + type.size() +
           content_type.size() + headers.size();
  }
};

// An event on its way to the sink. A reader fills in the record; routing derives the rest before the core
// sees the event.
struct Event {
  Record record;
  Message message;
  std::string_view defect;  // why the event can never be sent; empty if it can
  bool skipped = false;     // not meant for this pipeline, or erased
  // True while the event's schema check is under way. The event has no message yet, and is parked until it is
  // routed again.
  bool is_unchecked = false;
};

// Events and the memory that their views point into.
struct Batch {
  std::vector<Event> events;
  std::size_t bytes = 0;  // the size of all that the batch keeps alive
  std::shared_ptr<const void> storage;

  // Returns the position at which all earlier batches and the first `done` events of this one are done.
  // `done` is at least 1, unless the batch is empty. Any thread may call the function.
  std::function<std::string(const Batch&, std::size_t done)> position_after;
  bool more = false;          // another read would find events at once
  bool covers_start = false;  // with this batch, all that was committed when the reader opened has been read

  // Allocates memory that lives as long as the batch.
  template <typename T>
  T* allocate(std::size_t count) {
    if (!arena_) arena_ = std::make_unique<std::pmr::monotonic_buffer_resource>();
    bytes += count * sizeof(T);
    return static_cast<T*>(arena_->allocate(count * sizeof(T), alignof(T)));
  }

  std::string_view keep(std::string_view text) {
    if (text.empty()) return "";
    return {static_cast<char*>(std::memcpy(allocate<char>(text.size()), text.data(), text.size())),
            text.size()};
  }

 private:
  std::unique_ptr<std::pmr::monotonic_buffer_resource> arena_;
};

// Limits on a batch. The batch ends after `events` events, or with the event that reaches `bytes`.
struct BatchLimits {
  std::size_t events;
  std::size_t bytes;
};

}  // namespace outferry

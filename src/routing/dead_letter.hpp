#pragma once

#include <string>

#include "routing/router.hpp"

namespace outferry {

// What a dead letter says of its event beside the event's own fields.
struct DeathNote {
  std::string_view pipeline;
  std::string_view error;
  std::int64_t attempts;
  std::int64_t died_at_us;
};

// Makes the messages of a dead-letter topic. For use by one thread.
class DeadLetterWriter {
 public:
  // The topic must outlive the writer.
  DeadLetterWriter(const Route& route, const std::string& topic, const SinkTraits& sink,
                   const std::string& outbox_id, std::int64_t max_event_bytes);

  // Returns a batch that owns two events: a copy of the record, whose defect says if it cannot be sent, and a
  // small notice that names it. Both have the note in their headers.
  Batch write(const Record& record, const DeathNote& note);

 private:
  const std::string& topic_;
  Route route_;
  Router copies_;
  Router notices_;
};

}  // namespace outferry

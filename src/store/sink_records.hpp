#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"

namespace outferry {

// The sink to which a pipeline last sent, as Destination::identity() names it.
struct SinkRecord {
  static constexpr std::size_t max_bytes = 4000;

  std::string current;   // empty until a relay has recorded one
  std::string previous;  // empty unless the sink has changed
  std::optional<Timestamp> changed_at;

  // A sink's name in ASCII, which every database stores whatever its encoding.
  static std::string stored_form(std::string_view sink);

  // Whether `sink` differs from the current one. Two lists of brokers that share a host name the same sink.
  bool is_changed_by(std::string_view sink) const;
};

// Reads and writes each pipeline's SinkRecord. The records need a part of the schema, and grants, that a
// database set up for release 0.1.0 lacks.
class SinkRecords {
 public:
  virtual ~SinkRecords() = default;

  // Why read() cannot be called, with the fix. Empty if it can.
  virtual std::optional<std::string> why_unreadable() = 0;
  // Why record() cannot be called, with the fix. Empty if it can.
  virtual std::optional<std::string> why_unwritable() = 0;

  virtual SinkRecord read(const std::string& pipeline) = 0;
  // Stores `sink` as the current one, and returns what was stored before.
  virtual SinkRecord record(const std::string& pipeline, std::string_view sink) = 0;
};

}  // namespace outferry

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "databases/database.hpp"

// The sink that each pipeline was last led to, as Destination::identity() names it.
namespace outferry::sql {

struct StoredSink {
  std::string current;   // empty until a relay has recorded one
  std::string previous;  // empty unless it has changed
  std::optional<Timestamp> changed_at;

  // Whether that is another sink than the current one. Lists of brokers that share a host name one sink.
  bool is_changed_by(std::string_view sink) const;
};

// Empty if this connection can call read_sink(), or record_sink() too. Otherwise says why not, with the fix.
std::optional<std::string> why_sinks_are_unreadable(const Database& database, Connection& connection);
std::optional<std::string> why_sinks_are_unrecorded(const Database& database, Connection& connection);

StoredSink read_sink(const Database& database, Connection& connection, const std::string& pipeline);

// Returns what was stored before.
StoredSink record_sink(const Database& database, Connection& connection, const std::string& pipeline,
                       std::string_view sink);

}  // namespace outferry::sql

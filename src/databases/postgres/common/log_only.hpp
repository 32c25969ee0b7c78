#pragma once

#include <cstdint>
#include <string_view>

#include "sql/connection.hpp"

// An event is "log-only" if the log has it and outferry.events does not: outferry.emit() wrote no row for it,
// or its row was deleted before a CDC pipeline had sent it. Polling cannot find such an event.
namespace outferry::postgres {

// The slots of pipelines on the managed table have names that start with this. The trigger on outferry.events
// relies on that.
inline constexpr std::string_view managed_slot_prefix = "outferry_events_";

// A count that rises with each event that may be log-only.
inline std::int64_t count_log_only(sql::Connection& connection) {
  return connection.select_number("SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM {log_only}");
}

// Whether a pipeline reads the managed table through a slot.
inline bool has_managed_slot(sql::Connection& connection) {
  return connection.has_rows(
      {"SELECT 1 FROM pg_replication_slots WHERE starts_with(slot_name, ?) AND database = current_database()",
       managed_slot_prefix});
}

}  // namespace outferry::postgres

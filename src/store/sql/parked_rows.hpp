#pragma once

#include <string>

#include "sql/connection.hpp"
#include "store/parked_events.hpp"

// The columns of {parked}, for both the ledger and operators.
namespace outferry::sql {

// The columns that record_from() reads. Release 0.1.0 parked names of any length, so an id, topic, key or
// type that is over the limit is replaced by its stand-in.
Statement record_columns(std::int64_t max_name_bytes, Content content);
Record record_from(Row row);

// Selects `last_error`, cut to the length that a relay stores.
Statement bounded_error_column();
std::string storable_error(const Parked& row);

// The filter as a condition on `{parked} p`.
Statement matching(const ParkedFilter& filter);

// A condition for the rows with this row's pipeline, shard and ordinal, which together name one parked event.
Statement same_event_as(Row row);

}  // namespace outferry::sql

#pragma once

#include <string>

#include "sql/connection.hpp"
#include "store/parked_events.hpp"

// The columns of {parked}, for both the ledger and operators.
namespace outferry::sql {

// Selects an id, topic, key or type. Release 0.1.0 parked names of any length, so one that is over the limit
// is replaced by its stand-in.
Statement bounded_name_column(const Connection& connection, const char* column, std::int64_t max_name_bytes);

// The columns that record_from() reads. A payload and headers of over `max_content_bytes` are left unread,
// and the record is then oversize. With no such limit they are left out.
Statement record_columns(Connection& connection, std::int64_t max_name_bytes,
                         std::optional<std::int64_t> max_content_bytes);
Record record_from(Row row);

// Selects `last_error`, cut to the length that a relay stores.
Statement bounded_error_column();
// The error as a line of UTF-8, or of ASCII for where that is all that can be stored. restore_unicode() reads
// both.
std::string storable_error(std::string_view error, bool in_unicode);

ParkedRef ref_of(Row row);
// A condition for the row that the reference names.
Statement is_event(const ParkedRef& ref);

// A condition for the rows with this row's pipeline, shard and ordinal, which together name one parked event.
Statement same_event_as(Row row);

}  // namespace outferry::sql

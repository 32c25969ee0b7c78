#pragma once

#include <cstdint>
#include <span>

#include "core/event.hpp"
#include "sources/managed/event_table.hpp"

// Events in {events} or {archive}, by their sequence numbers. `from` is "events" or "archive".
namespace outferry::managed {

// The condition that picks exactly these rows. `seqs` must ascend, and must not be empty.
sql::Statement among(std::span<const std::int64_t> seqs);

// The columns of an outline: a record without its payload and headers, and with their size as `oversize`.
sql::Statement outline_columns(const EventTable& table, std::string_view from);
Record outline_from(sql::Row row);

// Reads the rows that still exist, in order. An event of more than max_event_bytes is returned as an outline.
Batch read_events(sql::Connection& connection, const EventTable& table, std::string_view from,
                  std::span<const std::int64_t> seqs, std::int64_t max_event_bytes);

}  // namespace outferry::managed

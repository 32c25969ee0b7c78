#pragma once

#include "sources/managed/event_table.hpp"

namespace outferry::postgres {

// The partitions of outferry.events, if a user has partitioned it by range of created_at.
const managed::Partitions& event_partitions();

}  // namespace outferry::postgres

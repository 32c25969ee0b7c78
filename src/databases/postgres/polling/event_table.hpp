#pragma once

#include "sources/managed/event_table.hpp"

namespace outferry::postgres {

const managed::EventTable& event_table();

}  // namespace outferry::postgres

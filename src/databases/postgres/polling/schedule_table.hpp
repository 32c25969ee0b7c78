#pragma once

#include "sources/managed/schedule_table.hpp"

namespace outferry::postgres {

const managed::ScheduleTable& schedule_table();

}  // namespace outferry::postgres

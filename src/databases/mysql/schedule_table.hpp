#pragma once

#include "sources/managed/schedule_table.hpp"

namespace outferry::mysql {

const managed::ScheduleTable& schedule_table();

}  // namespace outferry::mysql

#pragma once

#include "sources/managed/schedule_table.hpp"

namespace outferry::sqlite {

const managed::ScheduleTable& schedule_table();

}  // namespace outferry::sqlite

#pragma once

#include "sources/table/engine.hpp"

namespace outferry::mysql {

const table::Engine& table_engine();

}  // namespace outferry::mysql

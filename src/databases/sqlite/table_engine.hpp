#pragma once

#include "sources/table/engine.hpp"

namespace outferry::sqlite {

const table::Engine& table_engine();

}  // namespace outferry::sqlite

#pragma once

#include "sources/table/engine.hpp"

namespace outferry::postgres {

const table::Engine& table_engine();

}  // namespace outferry::postgres

#pragma once

#include <optional>
#include <string>

#include "store/sql/store_hooks.hpp"

namespace outferry::mysql {

// See StoreHooks::find_remedy().
std::optional<std::string> find_column_remedy(sql::Connection& connection, const sql::ColumnUse& use);

}  // namespace outferry::mysql

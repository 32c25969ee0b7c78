#pragma once

#include <optional>
#include <string>

#include "store/sql/store_hooks.hpp"

namespace outferry::sqlite {

// See StoreHooks::find_remedy(). SQLite has no privileges, so only the column can be missing.
inline std::optional<std::string> find_column_remedy(sql::Connection& connection, const sql::ColumnUse& use) {
  const auto found = connection.run(
      {"SELECT 1 FROM pragma_table_info('outferry_' || ?) WHERE name = ?", use.table, use.column});
  return found.rows.empty() ? std::optional("run `outferry init`") : std::nullopt;
}

}  // namespace outferry::sqlite

#include "databases/postgres/common/remedy.hpp"

#include <fmt/format.h>

namespace outferry::postgres {

std::optional<std::string> find_column_remedy(sql::Connection& connection, const sql::ColumnUse& use) {
  const auto is_granted = use.privilege == "DELETE"
                              ? sql::Statement("has_table_privilege(attrelid, 'DELETE')")
                              : sql::Statement("has_column_privilege(attrelid, attnum, ?)", use.privilege);
  const auto found = connection.run({R"(
      SELECT ? AS is_granted, quote_ident(current_user) AS role
      FROM pg_attribute WHERE attrelid = to_regclass('outferry.' || ?) AND attname = ?)",
                                     is_granted, use.table, use.column});
  if (found.rows.empty()) return "run `outferry init`";
  if (found.rows[0]["is_granted"].is_true()) return std::nullopt;
  return fmt::format("run: GRANT {} ON outferry.{} TO {};", use.privilege, use.table,
                     found.rows[0]["role"].text);
}

}  // namespace outferry::postgres

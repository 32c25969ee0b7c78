#include "databases/mysql/remedy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::mysql {
namespace {

// The catalog does not show a privilege on a table that comes from a role. A refusal leaves the connection
// usable.
bool may_delete(sql::Connection& connection, std::string_view table) try {
  connection.run({"DELETE FROM ? WHERE 1 = 0", sql::own_table(table)});
  return true;
} catch (const ConfigError&) {
  return false;
}

}  // namespace

std::optional<std::string> find_column_remedy(sql::Connection& connection, const sql::ColumnUse& use) {
  // The catalog hides the columns on which the user has no privilege, so they look missing.
  const auto visible = connection.run({R"(
      SELECT column_name AS name, privileges AS privileges FROM information_schema.columns
      WHERE table_schema = DATABASE() AND table_name = ?)",
                                       fmt::format("outferry_{}", use.table)});
  const auto column =
      std::ranges::find(visible.rows, use.column, [](sql::Row row) { return row["name"].text; });
  const auto is_granted = [&](sql::Row row) {
    return use.privilege == "DELETE" ? may_delete(connection, use.table)
                                     : contains_any(row["privileges"].text, {lowercase(use.privilege)});
  };
  if (column != visible.rows.end() && is_granted(*column)) return std::nullopt;
  const auto account = connection.run("SELECT CURRENT_USER()").value().string();
  const auto at = account.rfind('@');
  const auto grant = fmt::format("GRANT {} ON outferry_{} TO '{}'@'{}';", use.privilege, use.table,
                                 account.substr(0, at), account.substr(at + 1));
  if (column != visible.rows.end()) return "run: " + grant;
  return "run `outferry init` or, if that has been done: " + grant;
}

}  // namespace outferry::mysql

#include "databases/postgres/common/row_policies.hpp"

#include <set>
#include <string>
#include <utility>

#include "sources/table/engine.hpp"
#include "sql/words.hpp"
#include "support/error.hpp"

namespace outferry::postgres {
namespace {

// The tables that the statement uses, as pairs of a name and a command. A name may turn out to be a column's.
// Inserts are left out, since a policy cannot refuse one silently.
std::set<std::pair<std::string, std::string>> table_uses(std::string_view statement) {
  const auto words = sql::words_of(statement);
  const auto is_pair = [&](std::size_t at, std::string_view first, std::string_view second) {
    return at >= 2 && words[at - 2].text == first && words[at - 1].text == second;
  };
  std::set<std::pair<std::string, std::string>> uses;
  std::string last_selected;
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (is_pair(at + 1, "FOR", "UPDATE") && !last_selected.empty()) uses.emplace(last_selected, "UPDATE");
    const std::string name(words[at].text);
    const auto before = words[at - 1].text;
    const bool is_table =
        name.starts_with("outferry.") || before == "FROM" || before == "JOIN" || before == "UPDATE";
    if (!is_table || name.find('.') == std::string::npos || before == "INTO") continue;
    last_selected = name;
    uses.emplace(name, "SELECT");
    if (before == "UPDATE") uses.emplace(name, "UPDATE");
    if (is_pair(at, "DELETE", "FROM")) uses.emplace(name, "DELETE");
  }
  return uses;
}

}  // namespace

// A row passes if any permissive policy and every restrictive one lets it. Only `true` is known to let all.
std::optional<sql::Statement> find_hiding_policy(std::string_view statement) {
  const auto uses = table_uses(statement);
  if (uses.empty()) return std::nullopt;
  const auto values = [](const auto& use) { return sql::Statement("(?, ?)", use.first, use.second); };
  return sql::Statement(R"(
      SELECT name, command FROM (VALUES ?) AS used (name, command), to_regclass(name) AS relation
      WHERE CASE WHEN row_security_active(relation) THEN (
        SELECT bool_or(polpermissive AND lets_all) IS NOT TRUE OR bool_or(NOT polpermissive AND NOT lets_all)
        FROM (SELECT polpermissive, pg_get_expr(polqual, polrelid) = 'true' AS lets_all FROM pg_policy
              WHERE polrelid = relation AND polqual IS NOT NULL
              AND polcmd::text IN ('*', CASE command WHEN 'SELECT' THEN 'r' WHEN 'UPDATE' THEN 'w' ELSE 'd' END)
              AND EXISTS (SELECT FROM unnest(polroles) AS role
                          WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)) AS binding) END
      LIMIT 1)",
                        sql::join(uses, ", ", values));
}

void refuse_hiding_policy(std::string_view table, std::string_view command, std::string_view role) {
  throw ConfigError(
      "row-level security could hide rows of {0} from the role {2} in {1}; run: ALTER ROLE {2} BYPASSRLS; "
      "or, "
      "unless a restrictive policy binds that role: CREATE POLICY outferry ON {0} TO {2} USING (true);",
      table, command, table::sql_name(role));
}

}  // namespace outferry::postgres

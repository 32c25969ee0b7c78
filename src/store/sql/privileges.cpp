#include "store/sql/privileges.hpp"

namespace outferry::sql {

std::span<const TablePrivileges> store_privileges() {
  static constexpr TablePrivileges needed[] = {
      {"pipelines", "SELECT, INSERT, UPDATE"}, {"leases", "SELECT, INSERT, UPDATE"},
      {"repairs", "SELECT, UPDATE"},           {"parked", "SELECT, INSERT, UPDATE, DELETE"},
      {"intents", "SELECT, DELETE"},           {"relays", "SELECT, INSERT, UPDATE, DELETE"},
      {"replays", "SELECT, UPDATE"},           {"pruning", "SELECT, UPDATE"}};
  return needed;
}

void require_ledger_privileges(Connection& connection) {
  for (const Statement table : {"{leases}", "{parked}"}) {
    connection.run({"INSERT INTO ? SELECT * FROM ? WHERE 1 = 0", table, table});
    connection.run({"UPDATE ? SET shard = shard WHERE 1 = 0", table});
  }
  connection.run("DELETE FROM {parked} WHERE 1 = 0");
  connection.run("DELETE FROM {intents} WHERE 1 = 0");
}

}  // namespace outferry::sql

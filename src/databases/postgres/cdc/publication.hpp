#pragma once

#include <string>

#include "sql/connection.hpp"

namespace outferry::postgres::cdc {

// A publication of one table. The relay's own has the name of its slot.
struct Publication {
  std::string name;
  std::string table;  // quoted
  bool is_own;

  // A query for a text that changes with any change to the publication or to its entry for the table, even a
  // change that has been undone. The text is null if there is no such publication.
  sql::Statement fingerprint() const;

  // Throws ConfigError unless the publication covers all of the table's inserts, or is the relay's own and
  // can be created.
  void check(sql::Connection& connection) const;
  // Recreates the relay's own publication unless it covers all of the table's inserts. Returns whether it
  // did.
  bool repair(sql::Connection& connection) const;
};

// Throws ConfigError if the server would leave rows out of the stream, or send them under another name.
void require_rows_in_log(sql::Connection& connection, const std::string& table);

void drop_own_publication(sql::Connection& connection, const std::string& slot);

}  // namespace outferry::postgres::cdc

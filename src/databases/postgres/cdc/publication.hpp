#pragma once

#include <string>

#include "sql/connection.hpp"

namespace outferry::postgres::cdc {

// A publication of one table. The relay's own has the name of its slot.
struct Publication {
  std::string name;
  std::string table;  // quoted
  bool is_own;

  // Selects a word that any change to either replaces, even a change that has been undone. It is null if
  // there is no such publication.
  sql::Statement fingerprint() const;

  // Throws ConfigError unless it has all of the table's inserts, or is ours and can be made.
  void check(sql::Connection& connection) const;
  // Makes our own anew unless it has all of the table's inserts. Returns whether it did.
  bool repair(sql::Connection& connection) const;
};

// Throws ConfigError if the server would leave rows out of the stream, or send them under another name.
void require_rows_in_log(sql::Connection& connection, const std::string& table);

void drop_own_publication(sql::Connection& connection, const std::string& slot);

}  // namespace outferry::postgres::cdc

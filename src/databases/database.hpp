#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "databases/source.hpp"
#include "databases/sql/connection.hpp"
#include "support/embedded.hpp"
#include "support/options.hpp"

namespace outferry {

class EventTable;

// What a feature does with a column that an addition to the schema brought.
struct ColumnUse {
  std::string_view table;  // one of outferry's, without its prefix
  std::string_view column;
  std::string_view privilege;  // SELECT, INSERT or UPDATE
};

// A database's validated address. Immutable, so any thread may use it.
class Database {
 public:
  virtual ~Database() = default;

  // The address without its secrets. Retention takes equal descriptions for one database.
  virtual std::string describe() const = 0;

  // Throws ConfigError if the server refuses us or is a standby, and Error if it cannot be reached.
  virtual std::unique_ptr<sql::Connection> connect(const sql::ConnectOptions& options) const = 0;

  // Numbered from 1. Each may be run twice, and adds its number to {migrations}.
  virtual std::span<const Embedded> migrations() const = 0;

  // Changes that older relays can run beside. Each may be run twice, and adds its name to {additions}.
  virtual std::span<const Embedded> additions() const = 0;

  // Empty if this connection can use the column. Otherwise what to run: `outferry init`, or a GRANT.
  virtual std::optional<std::string> find_remedy(sql::Connection& connection, const ColumnUse& use) const = 0;

  // The table that holds each pipeline's sink.
  virtual std::string_view sinks_table() const { return "pipelines"; }

  // Drops what the server keeps for a removed pipeline under a name of outferry's own making, since a
  // damaged position no longer names it.
  virtual void drop_leftovers(sql::Connection& /*connection*/, const std::string& /*pipeline*/) const {}

  // Throws ConfigError if a relay could not work through this connection. Returns warnings.
  virtual std::vector<std::string> check(sql::Connection& connection) const = 0;

  // Takes the settings that say how to read the outbox. Does no I/O. The source refers to this object.
  virtual std::unique_ptr<Source> source(Options& options) const = 0;

  // Null if the managed table can be neither pruned nor replayed.
  virtual const EventTable* event_table() const { return nullptr; }
};

// What a folder under src/databases offers, as outferry::<folder>::kind().
struct DatabaseKind {
  std::vector<std::string_view> schemes;                     // lower case, without the colon
  std::unique_ptr<Database> (*parse)(std::string_view url);  // does no I/O; throws ConfigError
};

}  // namespace outferry

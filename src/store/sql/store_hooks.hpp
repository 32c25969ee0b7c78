#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/source.hpp"
#include "sql/connection.hpp"

namespace outferry::sql {

// What a feature does with a column that an addition to the schema brought.
struct ColumnUse {
  std::string_view table;  // one of outferry's, without its prefix
  std::string_view column;
  std::string_view privilege;  // SELECT, INSERT, UPDATE or DELETE
};

// Gives up the log slots of pipelines that no longer read the log. A position that names no slot is left
// alone.
class SlotCleanup {
 public:
  virtual ~SlotCleanup() = default;

  // Throws ConfigError if polling from this position would lose events that are only in the log.
  virtual void check_switch_to_polling(Connection& connection, const std::string& position) const = 0;
  // Makes that check, drops the slot, and returns the position to poll from. Runs in a transaction.
  virtual std::string switch_to_polling(Connection& connection, const std::string& position) const = 0;

  // Drops the slots of a pipeline that has been removed, even if its positions are damaged.
  virtual void drop(Connection& connection, const std::string& pipeline,
                    const std::vector<std::string>& positions,
                    const std::vector<std::string>& other_pipelines) const = 0;
};

// What the store needs to know of a particular SQL database, beyond its Dialect.
class StoreHooks {
 public:
  virtual ~StoreHooks() = default;

  // See Database::take_source().
  virtual SourceSettings take_source(Options& options) const = 0;

  // Empty if this connection can use the column. Otherwise what to run: `outferry init`, or a GRANT.
  virtual std::optional<std::string> find_remedy(Connection& connection, const ColumnUse& use) const = 0;

  // The remedy for the first of these privileges that the connection lacks on a table with a column
  // `pipeline`.
  std::optional<std::string> find_table_remedy(Connection& connection, std::string_view table,
                                               std::initializer_list<std::string_view> privileges) const {
    for (const auto privilege : privileges) {
      if (auto remedy = find_remedy(connection, {table, "pipeline", privilege})) return remedy;
    }
    return std::nullopt;
  }

  // Whether the schema keeps each pipeline's sink in a table of its own, rather than in the pipeline's row.
  virtual bool has_table_of_sinks() const { return false; }

  // Null if no source reads this database's log.
  virtual const SlotCleanup* slot_cleanup() const { return nullptr; }

  // The position from which a source that polls goes on. See SlotCleanup::switch_to_polling().
  std::string polling_position(Connection& connection, const std::string& stored) const {
    return slot_cleanup() != nullptr ? slot_cleanup()->switch_to_polling(connection, stored) : stored;
  }
};

}  // namespace outferry::sql

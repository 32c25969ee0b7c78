#pragma once

#include <memory>
#include <string>

#include "databases/database.hpp"
#include "databases/published_rows.hpp"
#include "retention/policy.hpp"
#include "retention/pruner.hpp"

// Retention on a table given to --table. It removes only rows that are marked as published.
namespace outferry::retention {

// Throws ConfigError if the source reads a user's table, on which the wish cannot be met. Call it after
// Source::check().
void check_wish(sql::Connection& connection, const std::string& pipeline, const Source& source,
                const Wish& wish);

// Throws ConfigError unless the archive is none.
void refuse_archive_of_own_table(const Archive& archive);

class OwnTablePruner {
 public:
  // Throws ConfigError if the table cannot be pruned.
  OwnTablePruner(const Database& database, sql::Connection& connection, const std::string& pipeline,
                 const Source& source);

  // One pass, in batches that each commit by themselves. An incomplete one leaves in `resume_at` where the
  // next should start, and a complete one empties it.
  PruneReport run(const PruneRequest& request, std::string& resume_at);

  // If not, every pass reads the whole table.
  bool is_oldest_first() const { return rows_->is_oldest_first(); }

 private:
  bool remove(const std::vector<std::string>& row_ids, PruneReport& report);

  sql::Connection& connection_;
  std::string pipeline_;
  Holds holds_;
  std::unique_ptr<PublishedRows> rows_;
};

}  // namespace outferry::retention

#pragma once

#include <map>
#include <string>
#include <vector>

#include "retention/pruner.hpp"
#include "runtime/runner.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// Applies retention to the tables that this process reads. Its troubles are logged and stop no pipeline.
class Janitor {
 public:
  Janitor(const std::vector<const Runner*>& runners, const Wakeup& stop);

  // Prunes now and then, wherever this relay leads, until stopped.
  void run() noexcept;

  // Prunes, to the end, the tables of these pipelines for which a retention was given.
  void run_once(const std::vector<const Runner*>& finished);

 private:
  // A table as one pipeline reaches it. Addresses cannot tell whether two pipelines share a table, so each
  // has its own entry, and a pass through one spares those that it finds in the same database.
  struct Table {
    const Runner* runner;
    Instant next_pass;
    std::string resume_at;       // in a table of the user's
    bool is_read_whole = false;  // by every pass
    std::int64_t unlogged = 0;   // events pruned since the last line
    Instant next_line;

    const Pipeline& pipeline() const { return runner->pipeline(); }
    bool is_managed() const;
    std::string describe() const;
    Duration period() const;
    Duration interval() const;
  };

  void tend(Table& table, bool only_if_leading, Instant deadline) noexcept;
  void warn_of_failure(const Table& table, const std::exception& error) noexcept;
  bool prune(Table& table, bool only_if_leading, Instant deadline);
  retention::PruneReport prune_managed(Table& table, sql::Connection& connection,
                                       retention::PruneRequest request);
  static retention::PruneReport prune_own(Table& table, sql::Connection& connection,
                                          retention::PruneRequest request);
  void announce(Table& table, const retention::PruneReport& report);
  void warn(const Table& table, const std::string& text, Instant silent_until);

  std::vector<Table> tables_;
  std::map<std::string, Instant> silent_until_;  // by warning
  const Wakeup& stop_;
};

}  // namespace outferry

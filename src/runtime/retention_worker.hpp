#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/pipeline_runner.hpp"
#include "sources/pruning.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// Applies retention to the tables that this process reads. Failures are logged, and stop no pipeline.
class RetentionWorker {
 public:
  RetentionWorker(const std::vector<const PipelineRunner*>& runners, std::string relay_name,
                  const Wakeup& stop, const TimeSource& time);

  // Goes on with the schedule of a worker that has ended, for the pipelines that both have.
  void inherit(const RetentionWorker& former);
  // Prunes now and then, wherever this relay leads, until stopped.
  void run() noexcept;

  // Prunes, to the end, the tables of these pipelines for which a retention was given.
  void run_once(const std::vector<const PipelineRunner*>& finished);

 private:
  // A table as one pipeline reaches it. Each pipeline has its own entry, because addresses cannot tell
  // whether two pipelines share a table. A pass over the managed table postpones the entries of the other
  // pipelines that this relay leads in the same database.
  struct Table {
    const PipelineRunner* runner;
    Instant next_pass;
    std::string resume_at;       // for a user's table; see PruneReport
    bool is_read_whole = false;  // whether every pass reads the whole table
    std::int64_t unlogged = 0;   // events pruned since the last log line
    Instant next_line;
    // A pipeline that can be idle is pruned when it has made progress, and otherwise only now and then.
    std::int64_t progress_at_pass = 0;
    Instant next_idle_pass;

    const Pipeline& pipeline() const { return runner->pipeline(); }
    bool is_managed() const;
    std::string describe() const;
    Duration period() const;
    Duration interval() const;
    Duration idle_interval() const;
  };

  void try_prune(Table& table, bool only_if_leading, Instant deadline) noexcept;
  void warn_of_failure(const Table& table, const std::exception& error) noexcept;
  bool prune(Table& table, bool only_if_leading, Instant deadline);
  PruneReport prune_managed(Table& table, const OutboxConnection& outbox, PruneRequest request);
  static PruneReport prune_user_table(Table& table, const OutboxConnection& outbox, PruneRequest request);
  void announce(Table& table, const PruneReport& report);
  void warn(const Table& table, const std::string& text, Instant silent_until);

  std::vector<Table> tables_;
  std::map<std::string, Instant> silent_until_;  // by warning
  std::string relay_name_;
  const Wakeup& stop_;
  const TimeSource& time_;
};

}  // namespace outferry

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "databases/event_table.hpp"
#include "retention/archive.hpp"
#include "retention/holds.hpp"

namespace outferry::retention {

struct PruneRequest {
  Timestamp cutoff;  // events created before it have expired
  Archive archive;
  bool dry_run = false;
  // Look at the whole table. Otherwise stop at the first stretch that has to stay, which costs next to
  // nothing.
  bool thorough = false;
  // Asked between batches, with the number of events removed so far.
  std::function<bool(std::int64_t)> should_go_on;
};

struct PruneReport {
  std::int64_t removed = 0;
  std::int64_t dropped_partitions = 0;
  std::map<std::string, std::int64_t> held;  // expired events, by who needs them
  std::int64_t awaiting_partition = 0;       // expired events that go when their partition does
  std::vector<std::string> busy_partitions;  // due, but in use
  // False if it was stopped, or had to yield to a new pipeline, a replay or another archiver.
  bool is_complete = false;
};

// One pass over the managed table, in batches that each commit by themselves.
class Pruner {
 public:
  Pruner(const EventTable& table, sql::Connection& connection, const Holds& holds, PruneRequest request);

  PruneReport run();

 private:
  // The next rows, in order.
  struct Stretch {
    std::vector<std::int64_t> removable;
    std::int64_t last_seq;
    bool is_last = true;
    bool has_rows_that_stay = false;
    bool has_large_rows = false;
  };

  bool remove_rows();
  bool should_sweep_after(const Stretch& stretch) const;
  std::int64_t sweep(std::int64_t after);
  Stretch survey(std::int64_t after);
  bool awaits_partition(Timestamp created);
  bool remove(const std::vector<std::int64_t>& seqs);
  bool archive_and_remove(const std::vector<std::int64_t>& seqs);
  void drop_partitions(const sql::Statement& must_stay);
  sql::Statement is_needed() const;

  const EventTable& table_;
  sql::Connection& connection_;
  const Holds& holds_;
  PruneRequest request_;
  Timestamp now_;
  std::vector<Partition> partitions_;
  std::vector<Partition> dropped_;
  PruneReport report_;
};

}  // namespace outferry::retention

#pragma once

#include "sources/managed/event_table.hpp"
#include "sources/managed/schedule_table.hpp"

namespace outferry::managed {

// Reads and counts the rows of {scheduled}. It locks none, and no statement reads more than a bounded number.
class ScheduledRows {
 public:
  ScheduledRows(sql::Connection& connection, const EventTable& events, const ScheduleTable& table)
      : connection_(connection), events_(events), table_(table) {}

  // The first rows that meet the condition, in order of due time. Long names are cut.
  std::vector<ScheduledEvent> in_due_order(const sql::Statement& condition, std::int64_t limit) const;

  // See Schedule.
  bool scan(const ScheduleFilter& filter, std::int64_t among_newest,
            const std::function<void(ScheduledEvent)>& use) const;
  ScheduleTotals totals() const;

 private:
  sql::Statement columns(std::int64_t name_length) const;
  sql::Statement narrowing(const ScheduleFilter& filter) const;
  void scan_range(const ScheduleFilter& filter, std::int64_t first, std::int64_t last,
                  const std::function<void(ScheduledEvent)>& use) const;
  std::optional<ScheduledEvent> with_whole_names(ScheduledEvent event) const;
  std::int64_t estimate() const;

  sql::Connection& connection_;
  const EventTable& events_;
  const ScheduleTable& table_;
};

}  // namespace outferry::managed

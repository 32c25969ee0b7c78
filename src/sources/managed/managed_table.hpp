#pragma once

#include <memory>

#include "history/stored_events.hpp"
#include "sources/managed/event_table.hpp"
#include "sources/managed/schedule_table.hpp"
#include "sources/pruning.hpp"
#include "sources/search.hpp"

// The managed table is the outbox table that `outferry init` creates. Each SQL database has its own way to
// read it in order, and this folder has everything else: pruning, searching, reading past events, and
// scheduled events.
namespace outferry::managed {

// The features of the managed table. The arguments must outlive the result.
std::unique_ptr<Pruning> make_pruner(sql::Connection& connection, const EventTable& table);
std::unique_ptr<EventSearch> make_search(sql::Connection& connection, const EventTable& table);
std::unique_ptr<history::StoredEvents> make_stored_events(sql::Connection& connection,
                                                          const EventTable& table);
std::unique_ptr<Schedule> make_schedule(sql::Connection& connection, const EventTable& events,
                                        const ScheduleTable& table);

// A base for the sources that poll the managed table, which gives them their features.
class PollingSource : public Source {
 public:
  PollingSource(sql::Connection& connection, const EventTable& table, const ScheduleTable& scheduled)
      : connection_(connection),
        table_(table),
        pruner_(make_pruner(connection, table)),
        search_(make_search(connection, table)),
        events_(make_stored_events(connection, table)),
        schedule_(make_schedule(connection, table, scheduled)) {}

  SourceFeatures features() final {
    return {.sharding = &table_,
            .pruning = pruner_.get(),
            .search = search_.get(),
            .history = events_.get(),
            .schedule = schedule_.get()};
  }

 protected:
  sql::Connection& connection() const { return connection_; }

 private:
  sql::Connection& connection_;
  const EventTable& table_;
  std::unique_ptr<Pruning> pruner_;
  std::unique_ptr<EventSearch> search_;
  std::unique_ptr<history::StoredEvents> events_;
  std::unique_ptr<Schedule> schedule_;
};

}  // namespace outferry::managed

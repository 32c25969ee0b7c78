#include <algorithm>

#include "sources/managed/event_rows.hpp"
#include "sources/managed/managed_table.hpp"
#include "sources/managed/scheduled_rows.hpp"
#include "sql/shared_rows.hpp"
#include "support/text.hpp"

namespace outferry::managed {
namespace {

constexpr auto schedule_probe_interval = std::chrono::seconds(3);
constexpr std::size_t cancelled_per_transaction = 1000;
constexpr std::size_t max_move_error_bytes = 900;

class SqlSchedule final : public Schedule {
 public:
  SqlSchedule(sql::Connection& connection, const EventTable& events, const ScheduleTable& table)
      : connection_(connection), table_(table), rows_(connection, events, table) {}

  // Each remedy ends with a GRANT, unless the table is missing. The GRANTs are gathered, so that an
  // administrator is asked once.
  std::optional<std::string> find_remedy(Use use) override {
    std::optional<std::string> all;
    for (const sql::ColumnUse& needed : needs_of(use)) {
      auto remedy = table_.find_remedy(connection_, needed);
      if (!remedy) continue;
      const auto grant = remedy->find("GRANT");
      if (grant == std::string::npos) return remedy;
      all = all ? *all + " " + remedy->substr(grant) : *remedy;
    }
    return all;
  }

  bool has_due() override { return can_count() && connection_.run_often(table_.has_due()).value().is_true(); }

  std::optional<ScheduleTotals> totals() override {
    return can_count() ? std::optional(rows_.totals()) : std::nullopt;
  }

  // Every move starts at the head of the index. A cursor would save passing over dead entries, but would miss
  // an event that was committed behind it, and a later event of the same key could then overtake that one.
  std::int64_t move_due(const MoveRequest& request) override {
    return table_.move(connection_, is_movable(request), request);
  }

  std::optional<ScheduledEvent> first_due(const MoveRequest& request) override {
    const auto first =
        connection_.run({"SELECT seq FROM {scheduled} WHERE ? AND ? ORDER BY ?, seq LIMIT 1 {skip_locked}",
                         table_.takes_turn(), is_movable(request), table_.due()});
    if (first.rows.empty()) return std::nullopt;
    const auto events = rows_.in_due_order({"seq = ?", first.value().number}, 1);
    return events.empty() ? std::nullopt : std::optional(events.front());
  }

  void note_error(const ScheduledEvent& event, const std::string& error) override {
    const sql::Statement write(
        "? AND ?",
        table_.set_error(connection_, event.place.number, printable_ascii(error, max_move_error_bytes)),
        table_.takes_turn());
    try {
      sql::transaction(connection_, [&] { connection_.run_last(write, 1); });
    } catch (const sql::RowsLocked&) {
      // The event is being cancelled. If it stays, its next refusal is noted.
      return;
    }
  }

  std::vector<ScheduledEvent> soonest(const std::optional<SchedulePlace>& after,
                                      std::int64_t limit) override {
    if (!after) return rows_.in_due_order("1 = 1", limit);
    const sql::Statement due = table_.due();
    const sql::Statement time = table_.time_value(after->due_at);
    return rows_.in_due_order({"? >= ? AND (? > ? OR seq > ?)", due, time, due, time, after->number}, limit);
  }

  bool scan(const ScheduleFilter& filter, std::int64_t among_newest,
            const std::function<void(ScheduledEvent)>& use) override {
    return rows_.scan(filter, among_newest, use);
  }

  std::int64_t cancel(std::span<const std::int64_t> numbers) override {
    std::int64_t cancelled = 0;
    sql::in_chunks(numbers, cancelled_per_transaction, [&](auto batch) {
      const sql::Statement write = table_.remove(connection_, batch);
      sql::shared_rows_transaction(connection_,
                                   [&] { cancelled += connection_.run_last(write, std::ssize(batch)); });
    });
    return cancelled;
  }

 private:
  std::vector<sql::ColumnUse> needs_of(Use use) const {
    if (use == Use::count) return {{"scheduled", "due_at", "SELECT"}};
    std::vector<sql::ColumnUse> needs{{"scheduled", "id", "SELECT"}};
    if (use == Use::list) return needs;
    needs.push_back({"scheduled", "id", "DELETE"});
    if (use == Use::cancel) return needs;
    needs.push_back({"scheduled", "last_error", "UPDATE"});
    needs.push_back({"events", "topic", "INSERT"});
    for (const sql::ColumnUse& further : table_.further_uses()) needs.push_back(further);
    return needs;
  }

  // A refusal is remembered only for a moment, so that `outferry init` or a GRANT needs no restart.
  bool can_count() {
    if (!can_count_ && Clock::now() >= next_probe_) {
      can_count_ = !find_remedy(Use::count);
      next_probe_ = Clock::now() + schedule_probe_interval;
    }
    return can_count_;
  }

  sql::Statement is_movable(const MoveRequest& request) const {
    sql::Statement condition = table_.is_due();
    if (request.due_by) condition.add(" AND ? <= ?", table_.due(), table_.time_value(*request.due_by));
    if (request.held_back.empty()) return condition;
    const sql::Statement is_held = among(request.held_back);
    return condition.add(R"( AND NOT (?)
        AND ("key" IS NULL OR "key" NOT IN (SELECT "key" FROM {scheduled} WHERE ? AND "key" IS NOT NULL)))",
                         is_held, is_held);
  }

  sql::Connection& connection_;
  const ScheduleTable& table_;
  ScheduledRows rows_;
  bool can_count_ = false;
  Instant next_probe_ = Instant::min();
};

}  // namespace

std::unique_ptr<Schedule> make_schedule(sql::Connection& connection, const EventTable& events,
                                        const ScheduleTable& table) {
  return std::make_unique<SqlSchedule>(connection, events, table);
}

}  // namespace outferry::managed

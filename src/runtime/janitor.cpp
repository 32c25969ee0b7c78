#include "runtime/janitor.hpp"

#include <algorithm>
#include <set>

#include "databases/sql/schema.hpp"
#include "retention/own_table.hpp"
#include "retention/stored_events.hpp"
#include "runtime/seat.hpp"
#include "support/exhaustion.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// Limits one pruning pass, so that a large table cannot starve the others.
constexpr Duration longest_pass = 10s;
constexpr Duration warning_interval = 10min;
// A pass that fails slowly earns a long rest, for the same reason.
constexpr int rest_per_failure = 10;

std::set<std::string> led_by_this_relay(sql::Connection& connection) {
  const auto found = connection.run(
      {"SELECT pipeline FROM {leases} WHERE shard = 0 AND holder = ? AND abs(expires_us) > {now}",
       this_relay()});
  std::set<std::string> names;
  for (const sql::Row row : found.rows) names.insert(row[0].string());
  return names;
}

}  // namespace

bool Janitor::Table::is_managed() const { return retention::is_managed(*pipeline().source); }

std::string Janitor::Table::describe() const {
  if (is_managed()) return pipeline().database->describe();
  return fmt::format("table {} of {}", pipeline().source->settings().at("table"),
                     pipeline().database->describe());
}

Duration Janitor::Table::period() const {
  return pipeline().retention.period.value_or(is_managed() ? retention::default_period : retention::forever);
}

Duration Janitor::Table::interval() const {
  return std::min<Duration>(period() / 4, is_read_whole ? 60min : 1min);
}

Janitor::Janitor(const std::vector<const Runner*>& runners, const Wakeup& stop) : stop_(stop) {
  for (const Runner* runner : runners) {
    Table& table = tables_.emplace_back(Table{runner});
    // Not at once: pipelines that are deployed together need a moment to register.
    table.next_pass = table.period() == retention::forever ? Instant::max() : Clock::now() + table.interval();
  }
}

void Janitor::run() noexcept {
  while (true) {
    Table& table = *std::ranges::min_element(tables_, {}, &Table::next_pass);
    if (table.next_pass == Instant::max() || stop_.wait_until(table.next_pass)) return;
    tend(table, true, Clock::now() + longest_pass);
  }
}

void Janitor::run_once(const std::vector<const Runner*>& finished) {
  for (Table& table : tables_) {
    const bool was_given =
        table.pipeline().retention.period.value_or(retention::forever) != retention::forever;
    if (was_given && std::ranges::count(finished, table.runner) > 0) tend(table, false, Instant::max());
  }
}

void Janitor::tend(Table& table, bool only_if_leading, Instant deadline) noexcept {
  const Instant started = Clock::now();
  try {
    const bool is_done = prune(table, only_if_leading, deadline);
    table.next_pass = Clock::now() + (is_done ? table.interval() : 250ms);
  } catch (const std::exception& error) {
    const Instant now = Clock::now();
    table.next_pass = now + std::max<Clock::duration>(table.interval(), (now - started) * rest_per_failure);
    if (!stop_.is_raised()) warn_of_failure(table, error);
  }
}

void Janitor::warn_of_failure(const Table& table, const std::exception& error) noexcept {
  const bool needs_a_person = dynamic_cast<const ConfigError*>(&error) != nullptr;
  try {
    warn(table, fmt::format("not pruning: {}", explain(error)),
         needs_a_person ? Instant::max() : Clock::now() + warning_interval);
  } catch (const std::exception&) {
    // There is no memory for the message. The next pass warns again.
    return;
  }
}

// Returns false if there is more to do at once.
bool Janitor::prune(Table& table, bool only_if_leading, Instant deadline) {
  // A database that cannot be reached has no leader here, so no pass waits for it.
  if (only_if_leading && table.runner->monitor().activity().led_shards == 0) return true;
  const auto connection =
      sql::connect_current(*table.pipeline().database, {.timeout = 30s, .cancel = &stop_});
  const auto led = led_by_this_relay(*connection);
  if (only_if_leading && !led.contains(table.pipeline().name)) return true;
  const retention::PruneRequest request{
      .should_go_on = [&](auto) { return Clock::now() < deadline && !stop_.is_raised(); }};
  const auto report = table.is_managed() ? prune_managed(table, *connection, request)
                                         : prune_own(table, *connection, request);
  announce(table, report);
  for (Table& other : tables_) {
    const bool is_same = table.is_managed() && led.contains(other.pipeline().name) && other.is_managed();
    if (is_same) other.next_pass = std::max(other.next_pass, Clock::now() + other.interval());
  }
  return report.is_complete;
}

retention::PruneReport Janitor::prune_managed(Table& table, sql::Connection& connection,
                                              retention::PruneRequest request) {
  const Database& database = *table.pipeline().database;
  // First, so that a pipeline which registers during the reads below is not taken for another database's.
  std::vector<std::pair<const Table*, bool>> neighbours;
  for (const Table& other : tables_) {
    const bool may_be_same =
        other.pipeline().database->describe() == database.describe() && other.is_managed();
    if (may_be_same) neighbours.emplace_back(&other, other.runner->is_prepared());
  }
  const retention::Holds holds(database, connection);
  const auto policy = retention::Policy::read(database, connection);
  Duration period = table.period();
  for (const auto& [other, is_registered] : neighbours) {
    if (std::ranges::count(policy.pipelines, other->pipeline().name) > 0) {
      period = std::max(period, other->period());
    } else if (!is_registered || other == &table) {
      throw Error("pipeline {} has yet to start", other->pipeline().name);
    }
  }
  if (policy.period > period) {
    const auto asked = policy.period == retention::forever ? "ever" : format_duration(policy.period);
    warn(table, fmt::format("keeping events for {}, as pipeline {} asks", asked, policy.longest),
         Instant::max());
  }
  period = std::max(period, policy.period);
  if (period == retention::forever) return {.is_complete = true};

  request.cutoff = sql::server_time(connection) - period;
  request.archive = policy.archive();
  return retention::Pruner(retention::require_event_table(database), connection, holds, std::move(request))
      .run();
}

retention::PruneReport Janitor::prune_own(Table& table, sql::Connection& connection,
                                          retention::PruneRequest request) {
  const Pipeline& pipeline = table.pipeline();
  retention::OwnTablePruner pruner(*pipeline.database, connection, pipeline.name, *pipeline.source);
  table.is_read_whole = !pruner.is_oldest_first();
  const auto stored = retention::read_wish(connection, pipeline.name).period.value_or(retention::forever);
  if (stored == retention::forever) return {.is_complete = true};
  request.cutoff = sql::server_time(connection) - std::max(stored, table.period());
  return pruner.run(request, table.resume_at);
}

void Janitor::announce(Table& table, const retention::PruneReport& report) {
  const Instant now = Clock::now();
  table.unlogged += report.removed;
  if (table.unlogged > 0 && now >= table.next_line) {
    log::info("retention in {}: pruned {} events", table.describe(), std::exchange(table.unlogged, 0));
    table.next_line = now + warning_interval;
  }
  for (const auto& [owner, events] : report.held) {
    warn(table, fmt::format("expired events are held back by {}", owner), now + warning_interval);
  }
  for (const auto& name : report.busy_partitions) {
    warn(table, fmt::format("partition {} is in use, and will be dropped later", name),
         now + warning_interval);
  }
}

void Janitor::warn(const Table& table, const std::string& text, Instant silent_until) {
  std::erase_if(silent_until_, [](const auto& entry) { return entry.second <= Clock::now(); });
  const auto line = fmt::format("retention in {}: {}", table.describe(), text);
  if (silent_until_.emplace(line, silent_until).second) log::warn("{}", line);
}

}  // namespace outferry

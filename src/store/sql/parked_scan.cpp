#include "store/sql/parked_scan.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>

#include "sql/odd_answer.hpp"
#include "store/error_groups.hpp"
#include "store/sql/parked_rows.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::int64_t max_scanned_rows = 10'000;
constexpr std::int64_t scanned_name_length = 1000;
constexpr std::int64_t max_matched_name_bytes = 1 << 20;

// The part of a pattern before its first special character.
std::string_view fixed_start(std::string_view pattern) {
  return pattern.substr(0, pattern.find_first_of(pattern_characters));
}

// Whether the pattern is a name, or a start and a *.
bool is_simple(const std::string& pattern) {
  const auto rest = pattern.substr(fixed_start(pattern).size());
  return rest.empty() || rest == "*";
}

std::vector<Statement> alternatives_for(const char* column, const std::vector<std::string>& patterns) {
  std::vector<Statement> alternatives;
  for (const std::string& pattern : patterns) {
    const std::string start(fixed_start(pattern));
    alternatives.push_back(start == pattern
                               ? Statement("? = ?", Raw{column}, pattern)
                               : Statement("substr(?, 1, length(?)) = ?", Raw{column}, start, start));
  }
  return alternatives;
}

// Decides what the SQL has left open.
class RemainingFilter {
 public:
  RemainingFilter(Connection& connection, const ParkedFilter& filter)
      : connection_(connection), filter_(filter), names_(filter.events) {
    names_.ids.clear();
    if (names_.key_patterns.empty()) names_.keys.clear();
  }

  bool selects(const ParkedEvent& event) {
    if (!filter_.groups.empty() && !is_in_group(event)) return false;
    const Record& record = event.record;
    const auto longest = std::max({record.topic.size(), record.type.size(), record.key.value_or("").size()});
    if (longest < scanned_name_length) return names_.selects(record);
    const auto whole = connection_.run({"SELECT ? FROM {parked} WHERE ?",
                                        record_columns(connection_, max_matched_name_bytes, std::nullopt),
                                        is_event(event.ref)});
    return !whole.rows.empty() && names_.selects(record_from(whole.rows[0]));
  }

 private:
  // The answers for the first groups are kept, since most rows belong to a few, and an id is costly to
  // compute.
  bool is_in_group(const ParkedEvent& event) {
    constexpr std::size_t max_known = 1000;
    const Record& record = event.record;
    const auto pattern = error_pattern(event.last_error, record);
    std::array<std::string, 3> group{std::string(record.topic), std::string(record.type), pattern};
    const auto known = known_.find(group);
    if (known != known_.end()) return known->second;
    const bool is_selected =
        std::ranges::count(filter_.groups, group_id(record.topic, record.type, pattern)) > 0;
    if (known_.size() < max_known) known_.emplace(std::move(group), is_selected);
    return is_selected;
  }

  Connection& connection_;
  const ParkedFilter& filter_;
  history::Filter names_;
  std::map<std::array<std::string, 3>, bool> known_;
};

Statement scanned_columns(Detail detail) {
  if (detail == Detail::reference) return "ordinal";
  const auto start_of = [](const char* column) {
    return Statement("substr(?, 1, ?) AS ?", Raw{column}, literal(scanned_name_length), Raw{column});
  };
  return {"ordinal, state, created_us, ?, ?",
          join(std::array{"id", "topic", "event_key", "type"}, ", ", start_of), bounded_error_column()};
}

// The pipelines and leases that have parked rows, sorted here since a server's collation could differ.
std::set<ParkedRef> leases_with_rows(Connection& connection, const ParkedFilter& filter) {
  const auto found = connection.run(
      {"SELECT DISTINCT pipeline, shard FROM {parked} p WHERE ?", matching(connection, {filter.pipelines})});
  std::set<ParkedRef> leases;
  for (const Row row : found.rows) leases.insert({row["pipeline"].string(), row["shard"].number});
  return leases;
}

}  // namespace

Statement waiting_intent() {
  return R"((SELECT action FROM {intents} i
             WHERE i.pipeline = p.pipeline AND i.shard = p.shard AND i.ordinal = p.ordinal))";
}

Statement matching(const Connection& connection, const ParkedFilter& filter) {
  Statement condition("1 = 1");
  const auto require_any = [&](const std::vector<Statement>& alternatives) {
    if (!alternatives.empty()) condition.add(" AND (?)", join(alternatives, " OR ", std::identity()));
  };
  const history::Filter& events = filter.events;
  if (!filter.pipelines.empty()) condition.add(" AND p.pipeline IN (?)", list(filter.pipelines));
  if (!filter.states.empty()) condition.add(" AND p.state IN (?)", join(filter.states, ", ", name_of));
  if (!events.ids.empty()) condition.add(" AND p.id IN (?)", list(events.ids));
  if (events.since) condition.add(" AND p.created_us >= ?", events.since->time_since_epoch().count());
  if (events.until) condition.add(" AND p.created_us < ?", events.until->time_since_epoch().count());
  require_any(alternatives_for("p.topic", events.topics));
  require_any(alternatives_for("p.type", events.types));
  auto keys = alternatives_for("p.event_key", events.key_patterns);
  if (!events.keys.empty()) keys.emplace_back("p.event_key IN (?)", list(events.keys));
  require_any(keys);

  // Unlike LIKE, replace() tells letter cases apart on every database. An error may have been stored in
  // either form.
  std::vector<Statement> errors;
  for (const std::string& part : filter.errors) {
    for (const auto& form :
         std::set{storable_error(part, false), storable_error(part, connection.stores_unicode())}) {
      errors.emplace_back("replace(p.last_error, ?, '') <> p.last_error", form);
    }
  }
  require_any(errors);

  std::vector<Statement> refs;
  refs.reserve(filter.refs.size());
  for (const ParkedRef& ref : filter.refs) refs.emplace_back("(?)", is_event(ref));
  require_any(refs);
  if (const auto& head = filter.behind) {
    condition.add(
        " AND p.shard = ? AND p.ordinal > ? AND p.lane = (SELECT lane FROM {parked} WHERE ? AND lane > 0)",
        head->lease, head->ordinal, is_event(*head));
  }
  if (filter.awaits_discard)
    condition.add(" AND coalesce(?, '') ? 'discard'", waiting_intent(),
                  Raw{*filter.awaits_discard ? "=" : "<>"});
  // See ParkedEvents::note_dead_letters().
  if (filter.awaits_dead_letter) condition.add(" AND p.state = 'dead' AND p.next_try_us >= 0");
  return condition;
}

bool is_decided_by_sql(const ParkedFilter& filter) {
  const history::Filter& events = filter.events;
  return filter.groups.empty() && std::ranges::all_of(events.topics, is_simple) &&
         std::ranges::all_of(events.types, is_simple) && std::ranges::all_of(events.key_patterns, is_simple);
}

void scan_parked(Connection& connection, const ParkedFilter& filter, const std::optional<ParkedRef>& after,
                 Detail detail, std::int64_t rows_per_read,
                 const std::function<bool(const ParkedEvent&)>& use) {
  std::optional<RemainingFilter> remaining;
  if (!is_decided_by_sql(filter)) {
    remaining.emplace(connection, filter);
    detail = Detail::outline;
  }
  const std::int64_t limit = remaining ? max_scanned_rows : std::min(rows_per_read, max_scanned_rows);
  for (const ParkedRef& lease : leases_with_rows(connection, filter)) {
    const auto order = after
                           ? std::tie(lease.pipeline, lease.lease) <=> std::tie(after->pipeline, after->lease)
                           : std::strong_ordering::greater;
    if (std::is_lt(order)) continue;
    ParkedEvent event{.ref = lease};
    event.ref.ordinal = after && std::is_eq(order) ? after->ordinal : std::numeric_limits<Ordinal>::min();
    for (bool has_more = true; has_more;) {
      // The CASE keeps the planner to the primary key, which has the order.
      const auto found =
          connection.run({R"(
          SELECT ? FROM {parked} p WHERE pipeline = ? AND shard = ? AND ordinal > ? AND CASE WHEN ? THEN 1 ELSE 0 END > 0
          ORDER BY ordinal ?)",
                          scanned_columns(detail), lease.pipeline, lease.lease, event.ref.ordinal,
                          matching(connection, filter), connection.page_limit(limit)});
      require_ascending(found, "ordinal");
      has_more = std::ssize(found.rows) == limit;
      std::string error;
      for (const Row row : found.rows) {
        event.ref.ordinal = row["ordinal"].number;
        if (detail == Detail::outline) {
          event.state = row["state"].text;
          event.last_error = error = restore_unicode(row["last_error"].text);
          event.record = {.id = row["id"].text,
                          .topic = row["topic"].text,
                          .key = row["event_key"].maybe_text(),
                          .type = row["type"].text,
                          .created_at = row["created_us"].time()};
        }
        if ((!remaining || remaining->selects(event)) && !use(event)) return;
      }
    }
  }
}

}  // namespace outferry::sql

#include "runtime/pipeline.hpp"

#include <algorithm>

#include "retention/own_table.hpp"
#include "sinks/common/headers.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

Policy take_policy(Options& options, const SinkTraits& sink) {
  Policy policy;
  policy.ordering =
      static_cast<Ordering>(options.choice("ordering", {"strict", "pipelined", "none"}).value_or(0));
  if (policy.ordering == Ordering::pipelined && !sink.keeps_order) policy.ordering = Ordering::strict;
  policy.on_dead = static_cast<OnDead>(options.choice("on_dead", {"block", "skip"}).value_or(0));
  policy.lease = options.duration("lease", 500ms, 1h).value_or(policy.lease);
  policy.max_attempts = options.integer("max_attempts", 1, 1'000'000'000);
  const auto retry_for = options.duration("retry_for", 1ms, 24h * 365);
  if (retry_for || policy.max_attempts) policy.retry_for = retry_for;
  policy.retry_backoff = options.duration("retry_backoff", 1ms, 1h).value_or(policy.retry_backoff);
  policy.max_retry_backoff =
      options.duration("max_retry_backoff", 1ms, 24h).value_or(policy.max_retry_backoff);
  policy.max_outage_backoff = options.duration("outage_backoff", 1ms, 1h).value_or(policy.max_outage_backoff);
  policy.max_rate = options.integer("max_rate", 0, 100'000'000).value_or(0);
  policy.max_blocked_keys =
      options.integer("max_blocked_keys", 1, 100'000'000).value_or(policy.max_blocked_keys);

  policy.window.events = options.integer("window_events", 1, 10'000'000).value_or(policy.window.events);
  policy.window.bytes = options.bytes("window_bytes", 1 << 10, 4LL << 30).value_or(policy.window.bytes);
  policy.batch.events = std::clamp<std::size_t>(policy.window.events / 8, 1, policy.batch.events);
  policy.batch.bytes = std::min(policy.window.bytes / 8, policy.batch.bytes);
  policy.max_in_flight = sink.max_in_flight;
  policy.max_overdue = sink.max_overdue;
  return policy;
}

// A header that the sink refuses would otherwise kill every event.
void check_static_headers(const Route& route, const SinkTraits& sink, const Options& options) {
  for (const auto& [name, value] : route.headers) {
    const Header header{name, value};
    if (const auto defect = find_header_defect({.headers = {&header, 1}}, sink.header_rules)) {
      options.refuse("headers." + name, "cannot be sent: " + *defect);
    }
    if (route.cloudevents != CloudEventsMode::off && lowercase(name).starts_with(sink.cloudevents.prefix)) {
      options.refuse("headers." + name, "poses as a CloudEvents attribute; rename it");
    }
  }
}

// So would a template whose own text is illegal in the sink's topics.
void check_topic_template(const Route& route, const Destination& destination, const Options& options) {
  std::string topic;
  if (route.topic_template.empty() || !route.fill_template(topic, "topic", "type")) return;
  if (const auto defect = destination.find_topic_defect(topic)) {
    options.refuse("topic_template", "makes topics that the sink refuses: " + *defect);
  }
}

}  // namespace

void Pipeline::take_settings(Options& options) {
  route = Route::take(options);
  check_static_headers(route, destination->traits(), options);
  check_topic_template(route, *destination, options);
  policy = take_policy(options, destination->traits());
  start = static_cast<sql::Start>(options.choice("start", {"oldest", "now"}).value_or(0));
  max_event_bytes = options.bytes("max_event_bytes", 1 << 10, 512 << 20).value_or(max_event_bytes);
  retention = retention::Wish::take(options);
  shards = options.integer("shards", 1, 64);
  if (shards > 1 && !source->can_be_sharded()) {
    options.refuse("shards",
                   "needs the managed table, polled: a replication slot, or a table whose rows are marked, "
                   "has one reader");
  }
}

std::vector<std::string> Pipeline::check_database(sql::Connection& connection) const {
  auto warnings = database->check(connection);
  sql::require_same_outbox(connection, name, *source);
  for (auto& warning : source->check(connection)) warnings.push_back(std::move(warning));
  retention::check_wish(connection, name, *source, retention);
  const auto leases =
      connection.run({"SELECT shard, position FROM {leases} WHERE pipeline = ? AND shard >= 0", name});
  for (const sql::Row row : leases.rows) {
    if (!source->reads_log()) connection.leave_log(row[1].string(), sql::Connection::Leaving::rehearse);
    for (auto& warning : source->check_position(connection, {name, row[0].number})) {
      warnings.push_back(std::move(warning));
    }
  }
  return warnings;
}

}  // namespace outferry

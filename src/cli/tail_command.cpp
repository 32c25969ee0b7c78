#include <limits>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/stop_signal.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/schema.hpp"
#include "replay/request.hpp"
#include "replay/tail.hpp"
#include "retention/stored_events.hpp"
#include "routing/router.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t max_event_bytes = 16 << 20;
constexpr auto poll_interval = 50ms;

// Writes events as the stdout: sink does.
class Printer {
 public:
  Printer(replay::Filter filter, std::int64_t limit)
      : filter_(std::move(filter)),
        left_(limit),
        destination_(standard_output()),
        router_(route_, destination_->traits(), "", max_event_bytes),
        sink_(destination_->open("tail")) {}

  // False once the limit is reached, or nothing reads the output any more.
  bool print(Batch batch) {
    batch_ = std::move(batch);
    std::erase_if(batch_.events, [&](const Event& event) { return !filter_.selects(event.record); });
    if (std::ssize(batch_.events) > left_) batch_.events.resize(left_);
    left_ -= std::ssize(batch_.events);
    router_.route(batch_);
    std::vector<Delivery> deliveries;
    for (const Event& event : batch_.events) {
      if (event.defect.empty())
        deliveries.push_back({static_cast<Ticket>(&event - batch_.events.data()), &event.message});
      if (!event.defect.empty()) warn(event, event.defect);
    }
    return (deliveries.empty() || write(deliveries)) && left_ > 0;
  }

 private:
  static std::unique_ptr<Destination> standard_output() {
    Options options;
    options.set("to", "stdout:", "tail");
    return take_destination(options);
  }

  static void warn(const Event& event, std::string_view problem) {
    log::warn("event {} (topic {}) is not shown: {}", printable(event.record.id),
              printable(event.record.topic), problem);
  }

  bool write(std::span<const Delivery> deliveries) {
    sink_->send(deliveries);
    std::vector<Report> reports;
    while (reports.size() < deliveries.size()) {
      if (stop_signal().is_raised()) return false;
      sink_->poll(Clock::now() + 100ms, reports);
    }
    for (const Report& report : reports) {
      if (report.outcome == Outcome::unavailable || report.outcome == Outcome::down) {
        log::info("stopping: {}", report.error);
        return false;
      }
      if (report.outcome != Outcome::delivered) warn(batch_.events[report.ticket], report.error);
    }
    return true;
  }

  replay::Filter filter_;
  std::int64_t left_;
  Route route_;
  std::unique_ptr<Destination> destination_;
  Router router_;
  Batch batch_;  // outlives the sink, which may point into it
  std::unique_ptr<Sink> sink_;
};

// Otherwise a busy table of the user's would look like an idle outbox.
void warn_of_own_tables(const Database& database, const sql::ConnectOptions& connect) {
  try {
    for (const auto& pipeline : sql::inspect_pipelines(database, *database.connect(connect))) {
      if (pipeline.table.value_or("").empty()) continue;
      log::warn("pipeline {} reads a table of your own, whose events are not shown; watch its sink instead",
                pipeline.name);
    }
  } catch (const Error& error) {
    // A role that may read only the events can still watch them.
    log::debug("cannot list the pipelines: {}", error.what());
  }
}

ExitStatus tail(const Invocation& invocation) {
  constexpr auto no_limit = std::numeric_limits<std::int64_t>::max();
  Options options = invocation.options();
  const auto database = take_database(options);
  if (options.has("table")) {
    options.refuse(
        "table", "cannot be watched: a relay marks or deletes its rows as they come; watch the sink instead");
  }
  Printer printer({.topics = options.list("topic"), .key = options.text("key")},
                  options.integer("limit", 1, no_limit).value_or(no_limit));
  const sql::ConnectOptions connect{.timeout = 30s, .cancel = &stop_signal()};
  auto connection = sql::connect_current(*database, connect);
  replay::Tail tail(retention::require_event_table(*database), *connection);
  stop_on_signals();
  warn_of_own_tables(*database, connect);
  log::info("watching {}", database->describe());

  std::string last_error;
  for (Duration pause{0}; !stop_signal().wait_until(Clock::now() + pause);) {
    try {
      if (!connection) connection = database->connect(connect);
      Batch batch = tail.read(*connection, max_event_bytes);
      pause = batch.more ? 0ms : poll_interval;
      last_error.clear();
      if (!printer.print(std::move(batch))) break;
    } catch (const Error& error) {
      if (std::exchange(last_error, error.what()) != error.what() && !stop_signal().is_raised()) {
        log::warn("{}; trying again", error.what());
      }
      connection.reset();
      pause = 1s;
    }
  }
  return done;
}

}  // namespace

Command tail_command() {
  return {.name = "tail",
          .help = "Print events as they commit; changes nothing",
          .flags = {db_flag,
                    {"topic", "PATTERN,...", "Only these topics", Flag::Kind::list},
                    {"key", "KEY", "Only this key", Flag::Kind::argument},
                    {"limit", "N", "Exit after this many events", Flag::Kind::argument},
                    {"table", "NAME", "Refused: only the managed table can be watched"}},
          .run = tail};
}

}  // namespace outferry::cli

#include <limits>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/stop_signal.hpp"
#include "history/selection.hpp"
#include "history/tail.hpp"
#include "replay/history.hpp"
#include "routing/router.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 50ms;

const Setting event_limit_flag{"limit", "N", "Exit after this many events", Setting::Kind::argument};
const Setting watched_table_flag{"table", "NAME", "Refused: only the managed table can be watched"};

// Writes events as the stdout: sink does.
class Printer {
 public:
  Printer(history::Filter filter, std::int64_t limit)
      : filter_(std::move(filter)),
        left_(limit),
        destination_(standard_output()),
        router_(route_, destination_->traits(), "", default_max_event_bytes),
        sink_(destination_->open("tail")) {}

  // Prints the events that the filter selects. Returns false once the limit is reached, or nothing reads the
  // output any more.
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
    options.set(std::string(to_flag.name), "stdout:", "tail");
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

  history::Filter filter_;
  std::int64_t left_;
  Route route_;
  std::unique_ptr<Destination> destination_;
  Router router_;
  Batch batch_;  // outlives the sink, which may point into it
  std::unique_ptr<Sink> sink_;
};

// Warns of pipelines on a user's table, since such a table would look like an idle outbox however busy it is.
void warn_of_own_tables(const Database& database, const ConnectOptions& connect) {
  try {
    const auto session = database.connect(connect);
    for (const StoredPipeline& pipeline : session->store().pipelines().list()) {
      if (pipeline.outbox != StoredPipeline::Outbox::user_table) continue;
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
  if (options.has(watched_table_flag)) {
    options.refuse(
        watched_table_flag,
        "cannot be watched: a relay marks or deletes its rows as they come; watch the sink instead");
  }
  Printer printer({.topics = options.list(topic_flag), .key = options.text(key_flag)},
                  options.integer(event_limit_flag, 1, no_limit).value_or(no_limit));
  const ConnectOptions connect{.timeout = 30s, .cancel = &stop_signal()};
  const SourceSettings managed_table = managed_table_settings(*database);
  std::optional<OutboxConnection> outbox(std::in_place, connect_current(*database, connect), managed_table);
  history::Tail tail(replay::require_history(outbox->source()));
  stop_on_signals();
  warn_of_own_tables(*database, connect);
  log::info("watching {}", database->describe());

  std::string last_error;
  for (Duration pause{0}; !stop_signal().wait_until(Clock::now() + pause);) {
    try {
      if (!outbox) outbox.emplace(database->connect(connect), managed_table);
      Batch batch = tail.read(replay::require_history(outbox->source()), default_max_event_bytes);
      pause = batch.more ? 0ms : poll_interval;
      last_error.clear();
      if (!printer.print(std::move(batch))) break;
    } catch (const Error& error) {
      if (std::exchange(last_error, error.what()) != error.what() && !stop_signal().is_raised()) {
        log::warn("{}; trying again", error.what());
      }
      outbox.reset();
      pause = 1s;
    }
  }
  return done;
}

}  // namespace

Command tail_command() {
  return {.name = "tail",
          .help = "Print events as they commit; changes nothing",
          .flags = {db_flag, topic_flag, key_flag, event_limit_flag, watched_table_flag},
          .run = tail};
}

}  // namespace outferry::cli

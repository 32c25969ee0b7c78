#include <limits>

#include <unistd.h>
#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "cli/stop_signal.hpp"
#include "history/selection.hpp"
#include "history/tail.hpp"
#include "operations/selectors.hpp"
#include "replay/history.hpp"
#include "routing/router.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 50ms;

const Setting event_limit_flag{"limit", "N", "Exit after this many events", Setting::Kind::argument};
const Setting json_lines_flag{"json", "", "Print JSON lines, as into a pipe, on a terminal too",
                              Setting::Kind::argument};
const Setting watched_table_flag{"table", "NAME", "Refused: only the managed table can be watched"};

void print_readably(const Record& event) {
  constexpr std::size_t max_shown_bytes = 2000;
  const auto payload = event.payload.value_or("");
  const auto content = event.oversize > 0 ? fmt::format("({} bytes, too large to show)", event.oversize)
                       : !event.payload   ? "(no payload)"
                       : is_utf8(payload)
                           ? printable(payload, max_shown_bytes)
                           : fmt::format("({} bytes of {})", payload.size(), printable(event.content_type));
  fmt::print("{}Z  {}  {}  key {}  id {}\n  {}\n", rfc3339(event.created_at).substr(0, 23),
             printable(event.topic), printable(event.type.empty() ? "-" : event.type),
             printable(event.key.value_or("-")), printable(event.id), content);
}

// Writes events for a person, or as the stdout: sink does.
class Printer {
 public:
  Printer(history::Filter filter, std::int64_t limit, bool is_for_person)
      : filter_(std::move(filter)),
        left_(limit),
        is_for_person_(is_for_person),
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
    if (is_for_person_) {
      for (const Event& event : batch_.events) print_readably(event.record);
      return std::fflush(stdout) == 0 && left_ > 0;
    }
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
  bool is_for_person_;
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

// Prints the stored events that the tail will not bring. Returns false if the printer wants no more.
bool print_past(history::StoredEvents& events, const history::Filter& filter, const history::Tail& tail,
                Printer& printer) {
  const auto newest = events.newest_seqs(1);
  const history::Selection selection{.filter = filter, .last_seq = newest.empty() ? 0 : newest[0]};
  const auto reader = events.open(selection);
  for (std::int64_t after = 0; !stop_signal().is_raised();) {
    history::Page page = reader->read(after, {1000, 4 << 20}, default_max_event_bytes);
    std::erase_if(page.batch.events, [&](const Event& event) { return tail.awaits(event.record.seq); });
    if (!printer.print(std::move(page.batch))) return false;
    if (page.is_last) return true;
    after = page.reached;
  }
  return false;
}

ExitStatus tail(const Invocation& invocation) {
  constexpr auto no_limit = std::numeric_limits<std::int64_t>::max();
  Options options = invocation.options();
  const auto database = take_one_database(invocation, options);
  if (options.has(watched_table_flag)) {
    options.refuse(
        watched_table_flag,
        "cannot be watched: a relay marks or deletes its rows as they come; watch the sink instead");
  }
  const auto filter = operations::take_event_filter(options, {}, wall_time());
  Printer printer(filter, options.integer(event_limit_flag, 1, no_limit).value_or(no_limit),
                  isatty(STDOUT_FILENO) != 0 && !is_set(options, json_lines_flag));
  if (const auto hint = operations::explain_no_match(filter); !hint.empty()) log::warn("{}", hint);
  const ConnectOptions connect{.timeout = 30s, .cancel = &stop_signal()};
  const SourceSettings managed_table = managed_table_settings(*database);
  std::optional<OutboxConnection> outbox(std::in_place, connect_current(*database, connect), managed_table);
  history::Tail tail(replay::require_history(outbox->source()));
  stop_on_signals();
  warn_of_own_tables(*database, connect);
  log::info("watching {}", database->describe());

  if (filter.since && !print_past(replay::require_history(outbox->source()), filter, tail, printer))
    return done;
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
          .flags = concatenate({{db_flag, one_database_flag},
                                operations::live_selectors(),
                                {event_limit_flag, json_lines_flag, watched_table_flag}}),
          .run = tail};
}

}  // namespace outferry::cli

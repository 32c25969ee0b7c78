#include "sinks/common/threaded_sink.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <map>
#include <thread>
#include <utility>

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// How long after a job's timeout the channel's thread, which should have reported it, counts as stuck.
constexpr Duration grace = 1s;
// After this many interruptions in a row, each reconnection waits, so that a broker that drops every
// connection is not flooded with new ones.
constexpr std::size_t quick_reconnects = 8;
constexpr Duration reconnect_pause = 100ms;
constexpr Duration warning_interval = 10s;

// Waits until there are jobs. Returns false once the channel is closed.
bool await_jobs(WorkerChannel& channel) {
  while (true) {
    if (const auto queue = channel.take_jobs(); !queue || !queue->empty()) return static_cast<bool>(queue);
    channel.news().wait_until(Clock::now() + 1h);
  }
}

void serve_connections(const Serve& serve, const std::shared_ptr<WorkerChannel>& channel) {
  Instant next_warning;
  while (await_jobs(*channel)) {
    std::optional<std::string> failure;
    try {
      serve(channel);
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      if (!channel->is_connected()) throw;
      failure = error.what();
    }
    channel->note_disconnected();

    bool pauses = false;
    if (const auto queue = channel->borrow()) {
      if (failure) queue->interrupt(Outcome::unavailable, *failure);
      pauses = queue->interruptions_in_a_row() > quick_reconnects;
    } else {
      return;
    }
    if (failure && Clock::now() >= next_warning) {
      log::warn("{}; reconnecting", *failure);
      next_warning = Clock::now() + warning_interval;
    }
    if (pauses) std::this_thread::sleep_for(reconnect_pause);
  }
}

class ThreadedSink final : public Sink {
 public:
  ThreadedSink(Serve serve, Duration timeout) : serve_(std::move(serve)), timeout_(timeout) {}
  ~ThreadedSink() override { stop_link(); }

  void send(std::span<const Delivery> deliveries) override {
    if (!channel_ && pending_.empty()) start_channel();
    const auto now = Clock::now();
    jobs_.clear();
    while (!deliveries.empty()) {
      const auto run = take_run(deliveries);
      const Delivery& delivery = run.front();
      pending_.emplace_hint(pending_.end(), next_job_, Pending{delivery.ticket, now + timeout_ + grace});
      jobs_.push_back({next_job_++, delivery.message, now, reports_seen_, runs_.add(run)});
    }
    if (channel_) channel_->add_jobs(jobs_);
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    const auto reported_before = reports.size();
    await_reports(deadline, reports);
    runs_.report_followers(reports, reported_before);
  }

  void wake() override { wakeup_.raise(); }

 private:
  struct Pending {
    Ticket ticket;
    Instant deadline;
  };

  void await_reports(Instant deadline, std::vector<Report>& reports) {
    if (!channel_ && !pending_.empty()) return report_all(Outcome::down, start_failure_, reports);
    if (!pending_.empty()) deadline = std::min(deadline, pending_.begin()->second.deadline);
    const int answers = channel_ ? channel_->answers().descriptor() : -1;
    if (wakeup_.wait_with(answers, POLLIN, deadline).raised) wakeup_.clear();
    if (!channel_) return;

    if (const auto close_reason = collect(reports)) {
      report_all(Outcome::down, *close_reason, reports);
    } else if (!pending_.empty() && pending_.begin()->second.deadline <= Clock::now()) {
      // A write can block because of one large message, so only a failure to connect shows an outage.
      const bool connected = channel_->is_connected();
      report_all(connected ? Outcome::unavailable : Outcome::down,
                 fmt::format("no answer within {}: {}", format_duration(timeout_),
                             connected ? "the broker does not read what is sent" : "still connecting"),
                 reports);
    }
  }

  // Starts the channel and its thread. Leaves no channel if the process is out of threads or descriptors.
  void start_channel() try {
    auto channel = std::make_shared<WorkerChannel>(timeout_);
    thread_ = std::thread([channel, serve = serve_] {
      try {
        serve_connections(serve, channel);
      } catch (const std::exception& error) {
        channel->close(error.what());
      }
      channel->note_disconnected();
      channel->finish();
    });
    channel_ = std::move(channel);
    reports_seen_ = 0;
  } catch (const std::exception& error) {
    start_failure_ =
        fmt::format("cannot start a connection to the broker: {}; raise the limits on threads and open files",
                    error.what());
  }

  void stop_link() {
    if (!channel_) return;
    if (channel_->abandon()) {
      thread_.join();
    } else {
      thread_.detach();
    }
    channel_.reset();
  }

  void report_all(Outcome outcome, const std::string& error, std::vector<Report>& reports) {
    stop_link();
    for (const auto& [number, job] : pending_) reports.push_back({job.ticket, outcome, error});
    pending_.clear();
  }

  // Passes the channel's reports on under the core's tickets.
  std::optional<std::string> collect(std::vector<Report>& reports) {
    const auto known = reports.size();
    auto close_reason = channel_->take_reports(reports);
    for (auto& report : std::span(reports).subspan(known)) {
      report.ticket = pending_.extract(report.ticket).mapped().ticket;
      ++reports_seen_;
    }
    return close_reason;
  }

  Serve serve_;
  Duration timeout_;
  Wakeup wakeup_;
  std::shared_ptr<WorkerChannel> channel_;
  std::thread thread_;
  std::string start_failure_;
  std::map<Ticket, Pending> pending_;  // by the channel's ticket, which is never used twice
  OpenRuns runs_;
  Ticket next_job_ = 0;
  std::uint64_t reports_seen_ = 0;
  std::vector<SendQueue::Job> jobs_;
};

}  // namespace

std::unique_ptr<Sink> make_threaded_sink(Serve serve, Duration timeout) {
  return std::make_unique<ThreadedSink>(std::move(serve), timeout);
}

}  // namespace outferry

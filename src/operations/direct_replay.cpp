#include "operations/direct_replay.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "core/backoff.hpp"
#include "sinks/send_all.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::operations {
namespace {

constexpr BatchLimits direct_limits{2000, 8 << 20};
// After this many refusals an event is given up, if the sink has shown that it takes others.
constexpr int max_refusals = 3;

class DirectSender {
 public:
  explicit DirectSender(const DirectReplay& replay)
      : replay_(replay),
        router_(replay.route, replay.destination.traits(), replay.outbox_id, replay.max_event_bytes),
        sink_(replay.destination.open(replay.outbox_id + "/replay")) {}

  void run(std::int64_t after) {
    do {
      if (replay_.stop.is_raised()) throw Error("stopped");
      page_ = replay_.events.read(after, direct_limits, replay_.max_event_bytes);
      for (Event& event : events()) event.record.resend = replay_.resend;
      router_.route(page_.batch);
      send_page();
      replay_.on_progress(after = page_.reached, static_cast<std::int64_t>(events().size() - reported_));
    } while (!page_.is_last);
  }

 private:
  // The unsent events of one key, by their places in the page.
  struct Lane {
    std::deque<std::size_t> places;
    int refusals = 0;
  };

  std::vector<Event>& events() { return page_.batch.events; }

  std::vector<Lane> make_lanes() {
    std::vector<Lane> lanes;
    std::unordered_map<std::string_view, std::size_t> by_key;
    for (std::size_t place = 0; place < end_; ++place) {
      const Event& event = events()[place];
      if (!event.defect.empty()) give_up(place, std::string(event.defect));
      if (event.skipped || place >= end_) continue;
      const std::size_t lane =
          event.record.key ? by_key.try_emplace(*event.record.key, lanes.size()).first->second : lanes.size();
      if (lane == lanes.size()) lanes.emplace_back();
      lanes[lane].places.push_back(place);
    }
    return lanes;
  }

  void give_up(std::size_t place, std::string cause) {
    if (place >= end_) return;
    end_ = place;
    cause_ = std::move(cause);
  }

  // Each round sends the next event of every key.
  void send_page() {
    end_ = events().size();
    reported_ = 0;
    Instant delivered_at = Clock::now();
    int idle_rounds = 0;
    for (auto lanes = make_lanes(); !lanes.empty();) {
      const bool has_delivered = send_round(lanes);
      std::erase_if(lanes,
                    [&](const Lane& lane) { return lane.places.empty() || lane.places.front() >= end_; });
      std::size_t first_unsent = end_;
      for (const Lane& lane : lanes) first_unsent = std::min(first_unsent, lane.places.front());
      report_up_to(first_unsent);
      idle_rounds = has_delivered ? 0 : std::min(idle_rounds + 1, 64);
      if (has_delivered) delivered_at = Clock::now();
      if (has_delivered || lanes.empty()) continue;
      if (Clock::now() - delivered_at >= replay_.stall_timeout) {
        throw Error("nothing was delivered for {}: {}", format_duration(replay_.stall_timeout), last_error_);
      }
      replay_.stop.wait_until(Clock::now() + std::min(std::max(backoff_.after(idle_rounds), retry_after_),
                                                      replay_.stall_timeout));
    }
    report_up_to(end_);
    if (end_ < events().size()) throw Undeliverable(events()[end_].record, cause_);
  }

  bool send_round(std::vector<Lane>& lanes) {
    std::vector<const Message*> messages;
    messages.reserve(lanes.size());
    for (const Lane& lane : lanes) messages.push_back(&events()[lane.places.front()].message);
    const auto reports = send_all(*sink_, replay_.destination.traits(), messages, replay_.stop);
    if (!reports) throw Error("stopped");
    const bool has_delivered = std::ranges::count(*reports, Outcome::delivered, &Report::outcome) > 0;
    sink_takes_events_ |= has_delivered;
    retry_after_ = {};
    for (std::size_t index = 0; index < lanes.size(); ++index) {
      const Report& report = (*reports)[index];
      Lane& lane = lanes[index];
      if (report.outcome == Outcome::delivered) {
        lane.places.pop_front();
        lane.refusals = 0;
        continue;
      }
      last_error_ = report.error;
      retry_after_ = std::max(retry_after_, report.retry_after);
      const bool is_refused_for_good =
          report.outcome == Outcome::refused && ++lane.refusals >= max_refusals && sink_takes_events_;
      if (report.outcome == Outcome::rejected || is_refused_for_good)
        give_up(lane.places.front(), report.error);
    }
    return has_delivered;
  }

  void report_up_to(std::size_t place) {
    if (place <= reported_ || place == events().size()) return;
    replay_.on_progress(events()[place].record.seq - 1,
                        static_cast<std::int64_t>(place - std::exchange(reported_, place)));
  }

  const DirectReplay& replay_;
  Router router_;
  Backoff backoff_{std::chrono::milliseconds(100), std::chrono::seconds(5), 1};
  history::Page page_;
  std::size_t end_ = 0;       // the place of the first event that cannot be delivered, or the page's size
  std::string cause_;         // why that event cannot be
  std::size_t reported_ = 0;  // how many of the page's events count as progress
  std::string last_error_;
  Duration retry_after_{0};
  bool sink_takes_events_ = false;
  std::unique_ptr<Sink> sink_;  // last, so that it ends before the messages that it may point to
};

}  // namespace

Undeliverable::Undeliverable(const Record& event, std::string_view cause)
    : Error("event {} (topic {}) cannot be delivered: {}", printable(event.id), printable(event.topic),
            cause),
      seq(event.seq) {}

void send_directly(const DirectReplay& replay, std::int64_t after) { DirectSender(replay).run(after); }

}  // namespace outferry::operations

#include "sinks/kafka/sink.hpp"

#include <algorithm>

#include "sinks/common/runs.hpp"
#include "sinks/kafka/sender.hpp"

namespace outferry::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_time_without_runs = 1min;
// A partition refuses to skip a batch only while it knows the producer, and by default it forgets one whose
// last record is stamped over a day ago.
constexpr Duration oldest_record_in_run = 12h;

// Runs have a producer of their own, because one refused record ends a producer that leaves no gaps, and that
// must not disturb the other keys.
class KafkaSink final : public Sink {
 public:
  explicit KafkaSink(Settings settings)
      : settings_(std::move(settings)), singles_(make_sender(settings_, Sender::Kind::singles, wakeup_)) {}

  void send(std::span<const Delivery> deliveries) override {
    std::optional<bool> takes_runs;
    while (!deliveries.empty()) {
      const auto run = take_run(deliveries);
      if (run.size() > 1 && !takes_runs) takes_runs = ready_for_runs();
      if (run.size() > 1 && takes_runs == true && is_recent(run)) {
        runs_->add(run);
        continue;
      }
      singles_->add(run.first(1));
      std::ranges::transform(run.subspan(1), std::back_inserter(left_out_), left_out);
    }
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    const auto reported_before = reports.size();
    std::ranges::move(left_out_, std::back_inserter(reports));
    left_out_.clear();
    if (runs_ && !runs_->has_unreported() && Clock::now() >= runs_wanted_at_ + longest_time_without_runs)
      runs_.reset();
    if (runs_) deadline = std::min(deadline, runs_->produce(reports));
    deadline = std::min(deadline, singles_->produce(reports));
    if (wakeup_.wait_until(reports.size() > reported_before ? Instant{} : deadline)) wakeup_.clear();
    if (runs_) runs_->collect(reports);
    singles_->collect(reports);
  }

  void wake() override { wakeup_.raise(); }

 private:
  bool ready_for_runs() {
    runs_wanted_at_ = Clock::now();
    if (!runs_) runs_ = make_sender(settings_, Sender::Kind::runs, wakeup_);
    return runs_->is_ready();
  }

  bool is_recent(std::span<const Delivery> run) const {
    const Timestamp oldest = wall_time() - oldest_record_in_run;
    return settings_.stamps_send_time || std::ranges::all_of(run, [&](const Delivery& delivery) {
             return delivery.message->created_at.value_or(oldest) >= oldest;
           });
  }

  const Settings settings_;
  Wakeup wakeup_;
  std::unique_ptr<Sender> singles_;
  std::unique_ptr<Sender> runs_;  // null until a run comes
  Instant runs_wanted_at_;
  std::vector<Report> left_out_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Settings settings) {
  return std::make_unique<KafkaSink>(std::move(settings));
}

}  // namespace outferry::kafka

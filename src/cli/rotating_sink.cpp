#include "cli/rotating_sink.hpp"

#include <mutex>
#include <utility>

#include "cli/adapters.hpp"
#include "sinks/decorated.hpp"
#include "support/error.hpp"

namespace outferry::cli {
namespace {

constexpr auto file_look_interval = std::chrono::seconds(1);

// Passes everything to an inner sink, which it replaces when the destination has changed. A sink reconnects
// by itself, with the secrets that it was opened with, so replacing it is the only way to give it new ones.
//
// The inner sink is replaced only with nothing in flight, so no event is repeated or overtaken. One that
// delivers is left to reach that state by itself. One that fails gets no more sends until it has.
class RotatingSink final : public Sink {
 public:
  RotatingSink(std::shared_ptr<Remade<Destination>> destinations, std::string_view source)
      : destinations_(std::move(destinations)),
        source_(source),
        newest_(destinations_->current()),
        in_use_(newest_),
        sink_(in_use_->open(source_)) {}

  void send(std::span<const Delivery> deliveries) override {
    held_.insert(held_.end(), deliveries.begin(), deliveries.end());
    pass_on();
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    pass_on();
    const std::size_t before = reports.size();
    sink_->poll(deadline, reports);
    in_flight_ -= reports.size() - before;
    if (reports.size() > before) is_failing_ = reports.back().outcome != Outcome::delivered;
  }

  void wake() override {
    const std::lock_guard lock(mutex_);
    sink_->wake();
  }

 private:
  void pass_on() {
    if (const Instant now = Clock::now(); now >= next_look_) {
      next_look_ = now + file_look_interval;
      newest_ = destinations_->current();
    }
    if (newest_ != in_use_ && in_flight_ == 0) replace_sink();
    if (held_.empty() || (newest_ != in_use_ && is_failing_)) return;
    in_flight_ += held_.size();
    sink_->send(held_);
    held_.clear();
  }

  void replace_sink() {
    auto other = newest_->open(source_);
    {
      const std::lock_guard lock(mutex_);
      sink_.swap(other);
    }
    other.reset();
    in_use_ = newest_;
    // The former sink may have had a wake() that no poll() has seen.
    sink_->wake();
  }

  std::shared_ptr<Remade<Destination>> destinations_;
  std::string source_;
  std::shared_ptr<const Destination> newest_;
  std::shared_ptr<const Destination> in_use_;  // outlives the sink, which may point into it
  std::mutex mutex_;                           // keeps wake() from a sink that is being replaced
  std::unique_ptr<Sink> sink_;
  std::vector<Delivery> held_;
  std::size_t in_flight_ = 0;
  bool is_failing_ = false;
  Instant next_look_;
};

class RotatingDestination final : public DecoratedDestination {
 public:
  RotatingDestination(const std::shared_ptr<const Destination>& first, Options options, FileSettings files)
      : DecoratedDestination(first),
        destinations_(std::make_shared<Remade<Destination>>(
            first, std::move(options), std::move(files),
            [identity = first->identity()](Options& changed) -> std::shared_ptr<const Destination> {
              auto destination = take_destination(changed);
              if (destination->identity() != identity)
                changed.refuse(to_flag, "now names another sink, which takes a restart");
              return destination;
            })) {}

  std::vector<std::string> check() const override { return destinations_->current()->check(); }
  std::unique_ptr<Sink> open(std::string_view source) const override {
    return std::make_unique<RotatingSink>(destinations_, source);
  }

 private:
  std::shared_ptr<Remade<Destination>> destinations_;
};

}  // namespace

std::unique_ptr<Destination> take_rotating_destination(Options& options, const FileSettings& files) {
  Options untaken = options;
  auto destination = take_destination(options);
  auto used = select_in_use(files, untaken, to_flag, sink_option_flag.section);
  if (used.empty()) return destination;
  return std::make_unique<RotatingDestination>(std::move(destination), std::move(untaken), std::move(used));
}

}  // namespace outferry::cli

#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>

#include "core/category.hpp"
#include "core/event.hpp"
#include "core/failure_classifier.hpp"

namespace outferry {

struct Entry;

// When a broker resumes after a pause, its first answer makes all older sends overdue. Their own answers get
// this long to follow, before anything is parked on their account.
inline constexpr Duration time_to_catch_up = std::chrono::milliseconds(100);

// One send that the sink has not reported yet. Its address is its ticket.
struct Send {
  Entry* entry = nullptr;
  SendStamp stamp;
  Instant began_at;
  Instant overdue_at;
  std::shared_ptr<const Batch> copy;  // the event's copy, if the sink was given one instead of the original
  bool is_overdue = false;
  bool is_in_run = false;
  bool continues_run = false;  // it shares the fate of its run's first send, so it is no evidence of its own
  std::list<Send>::iterator self;
};

// Copies an event into a batch of its own: the whole message, and the part of the record that logs show.
std::shared_ptr<const Batch> copy_of(const Event& event);

// The sends in flight, and which of them are overdue: unanswered for much longer than deliveries take.
class OpenSends {
 public:
  explicit OpenSends(const Policy& policy)
      : max_in_flight_(policy.max_in_flight), max_overdue_(policy.max_overdue) {}

  Send& begin(Instant now, Entry& entry, const SendStamp& stamp, bool continues_run);
  void on_delivered(Instant now, const Send& send);
  void end(Send& send);

  // `newest_delivered` is the highest number among delivered sends.
  Instant next_overdue_at(std::uint64_t newest_delivered) const;
  // Marks the oldest send as overdue and returns it, or returns null if its time has not come.
  Send* take_overdue(Instant now, std::uint64_t newest_delivered);

  // Whether a send of this event would probably hang, because many of its category are overdue. Returns false
  // now and then, to let a probe through.
  bool would_hang(Instant now, const Event& event);

  std::size_t size() const { return timely_.size() + overdue_.size(); }
  bool has_overdue() const { return !overdue_.empty(); }
  std::size_t overdue() const { return overdue_.size(); }
  // How many more sends or runs may begin.
  std::size_t room() const;

 private:
  // A category's sends that have become overdue since its last delivery.
  struct Hanging {
    std::size_t sends = 0;
    Instant next_probe_at;
    Instant since;
  };

  std::size_t max_in_flight_;
  std::size_t max_overdue_;
  std::list<Send> timely_;  // oldest first
  std::list<Send> overdue_;
  std::list<Send> unused_;
  std::size_t open_runs_ = 0;  // a single send counts as a run
  std::size_t overdue_runs_ = 0;
  Clock::duration usual_latency_{0};
  std::unordered_map<Category, Hanging> hanging_;
};

}  // namespace outferry

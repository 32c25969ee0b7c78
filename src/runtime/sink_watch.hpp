#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "core/sink.hpp"

namespace outferry {

// Follows one leader's sends and reports, to tell for how long its sink has delivered nothing.
class SinkWatch {
 public:
  void on_sends(Instant now, std::size_t count) {
    unanswered_ += count;
    if (unanswered_ > 0 && !waiting_since_) waiting_since_ = now;
  }

  void on_reports(Instant now, std::span<const Report> reports) {
    if (reports.empty()) return;
    unanswered_ -= reports.size();
    is_asked_to_wait_ =
        std::ranges::any_of(reports, [](const Report& report) { return report.retry_after > Duration(0); });
    if (std::ranges::find(reports, Outcome::delivered, &Report::outcome) != reports.end()) {
      waiting_since_.reset();
      was_unavailable_ = false;
      return;
    }
    if (!waiting_since_) waiting_since_ = now;
    was_unavailable_ =
        reports.back().outcome == Outcome::down || reports.back().outcome == Outcome::unavailable;
  }

  // Starts the wait anew.
  void restart(Instant now) {
    if (waiting_since_) waiting_since_ = now;
    was_unavailable_ = false;
  }

  // Whether the sink has delivered nothing since `moment`. False if the sink asked us to wait: such a sink
  // can be reached, and would ask the same of any other relay.
  bool has_waited_since(Instant moment) const {
    return waiting_since_ && *waiting_since_ <= moment && !is_asked_to_wait_;
  }
  bool was_unavailable() const { return was_unavailable_; }
  bool has_unanswered() const { return unanswered_ > 0; }

 private:
  std::optional<Instant> waiting_since_;
  std::size_t unanswered_ = 0;
  bool was_unavailable_ = false;
  bool is_asked_to_wait_ = false;
};

}  // namespace outferry
